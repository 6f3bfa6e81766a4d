"""The demo: the three nodes on a simulated robot."""
