"""Attributes from places, patterns and paths."""
