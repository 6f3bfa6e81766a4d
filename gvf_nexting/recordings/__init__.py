"""Bags and CSV logs to messages."""
