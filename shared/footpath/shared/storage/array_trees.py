"""Nested dicts of arrays, as the flat dicts that the store keeps."""

from functools import reduce
from typing import Any

import numpy as np


def flattened(tree: dict[str, Any]) -> dict[str, np.ndarray]:
    """Return nested dicts of arrays as one dict, with keys like "a/b"."""
    flat = {}
    for name, value in tree.items():
        inner = flattened(value) if isinstance(value, dict) else {"": value}
        flat.update({f"{name}/{key}".rstrip("/"): array for key, array in inner.items()})
    return flat


def nested(arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for key, array in arrays.items():
        *branches, leaf = key.split("/")
        reduce(lambda node, name: node.setdefault(name, {}), branches, tree)[leaf] = array
    return tree
