"""The footpath command."""
