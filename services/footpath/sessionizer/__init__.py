"""The sessionizer: sightings to stays and visits."""

from footpath.sessionizer.frames import sessionize

__all__ = ["sessionize"]
