"""How a world value function works: inference, sweeps and tasks."""
