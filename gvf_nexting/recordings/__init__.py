"""Bags, logs and tables to messages."""
