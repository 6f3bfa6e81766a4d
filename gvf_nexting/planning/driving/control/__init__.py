"""From a route to safe velocity commands."""
