"""Creating a venue, and changing its settings, places and people."""
