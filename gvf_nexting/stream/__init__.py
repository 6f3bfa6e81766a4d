"""Messages in, forecasts out, for the node and for replay alike."""
