"""What the services and the gateway have in common."""
