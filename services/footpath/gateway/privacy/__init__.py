"""Exporting and erasing one person's data, and deleting a venue."""
