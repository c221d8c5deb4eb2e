"""Keeping the stored sightings few, clean and no older than they may be."""
