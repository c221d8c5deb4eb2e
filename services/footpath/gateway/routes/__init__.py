"""The HTTP routes. Each parses a request and makes one call."""
