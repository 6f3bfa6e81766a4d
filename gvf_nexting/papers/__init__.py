"""The experiments of the two papers that this package implements."""
