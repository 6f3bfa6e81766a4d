"""From selectors to the numbers that they name in messages."""
