"""Accepting sightings from uploads and pushes, and keeping track of their stored parts."""
