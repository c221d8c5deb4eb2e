"""Serving what a job published."""
