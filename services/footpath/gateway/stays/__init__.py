"""The stays table: keeping it current, and reading it."""
