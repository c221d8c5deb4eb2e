"""Storing customers' predictions, and serving them."""
