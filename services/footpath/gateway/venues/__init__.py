"""A venue's row, which every other feature locks and reads."""
