"""The nexting node: `subscriptions` and `decoding` feed `stream.live`, and `outputs` publishes."""
