"""What released versions of footpath stored, kept so that every later version must open it."""
