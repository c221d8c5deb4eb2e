"""Serving the last job's figures and patterns."""
