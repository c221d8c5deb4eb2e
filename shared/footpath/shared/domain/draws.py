"""Random draws that depend only on an id, so that nobody's changes when others come or go."""

import hashlib

import numpy as np
import polars as pl


def draws_for(ids: pl.Series, salt: str) -> np.ndarray:
    """Return a uniform uint64 for each id."""
    digests = (hashlib.sha256(f"{salt}:{name}".encode()).digest() for name in ids.to_list())
    return np.frombuffer(b"".join(digests), "<u8")[::4]
