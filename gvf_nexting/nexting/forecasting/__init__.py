"""The parts of the Forecaster. `engine` shows how they fit together."""
