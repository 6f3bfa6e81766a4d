"""How the Monitor works: command features, the reference, its limits, the checks, and events."""
