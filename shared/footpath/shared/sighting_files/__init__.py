"""Reading files of sightings, for the ingest service and for inspecting one without storing it."""
