"""Messages to rows on a time grid: one path for the node and for replay."""
