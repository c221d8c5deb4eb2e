"""The venue's customer list."""
