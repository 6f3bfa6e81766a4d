"""World value functions and the planners built on them: arrays in, arrays out."""
