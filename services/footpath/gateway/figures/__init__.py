"""Serving the report, its figures and the result files."""
