"""Fitting and publishing models, and scoring customers with them between jobs."""
