"""The simulated robot and its worlds."""
