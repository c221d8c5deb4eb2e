"""The pydantic models of everything that crosses a boundary between processes."""
