"""Serving the five result files, each from the feature that holds its content."""
