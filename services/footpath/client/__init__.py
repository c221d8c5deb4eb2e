"""A typed client of the HTTP API."""

from footpath.client.api import ApiError, Client, VenueClient

__all__ = ["ApiError", "Client", "VenueClient"]
