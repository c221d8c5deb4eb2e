"""Driving jobs through the services, step by step."""
