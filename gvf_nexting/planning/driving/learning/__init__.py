"""What driving teaches about a place."""
