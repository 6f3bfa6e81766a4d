"""Forecasts for any moment, on the known commands, and messages carried forward by them."""
