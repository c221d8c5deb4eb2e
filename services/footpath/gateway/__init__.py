"""The gateway: the HTTP API, and the coordinator of the services."""
