"""The nouns that several services share: sightings, stays, places and labels."""
