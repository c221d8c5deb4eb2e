"""Saying why a customer got each prediction."""
