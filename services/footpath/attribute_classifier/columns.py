"""Selecting columns of a sparse CSR matrix."""

import numpy as np
from scipy import sparse


def most_filled(x: sparse.csr_array, count: int) -> np.ndarray:
    """Return the positions, ascending, of the `count` columns with the most stored entries."""
    filled = np.bincount(x.indices, minlength=x.shape[1])
    return np.sort(np.argsort(-filled, kind="stable")[:count])


def with_columns(block: sparse.csr_array, keys: np.ndarray) -> sparse.csr_array:
    """Return `block[:, keys]` as float32, at a cost that does not depend on the block's width.

    `keys` must be in ascending order.
    """
    position = np.searchsorted(keys, block.indices)
    kept = np.r_[keys, -1][position] == block.indices
    offsets = np.r_[0, kept.cumsum()][block.indptr].astype(np.int32)
    cells = (block.data[kept].astype(np.float32), position[kept].astype(np.int32), offsets)
    return sparse.csr_array(cells, (block.shape[0], len(keys)))
