"""Saved audiences: who is in them, and whether contacting them helped."""
