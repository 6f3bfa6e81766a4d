"""The parts of the nexting node: `subscriptions` -> `session` -> `stepper` -> `outputs`."""
