"""Non-negative CP under a Poisson loss, from the filled cells alone."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array

from footpath.tensor_factorization._kernels import em_step


@dataclass(frozen=True)
class Factors:
    visitors: np.ndarray
    places: np.ndarray
    times: np.ndarray


def factorize(x: coo_array, rank: int, seed: int = 0) -> Factors:
    rng = np.random.default_rng(seed)
    u, t, v = (rng.random((size, rank)) for size in x.shape)
    for _ in range(100):
        u, t, v = em_step(np.array(x.coords), x.data, u, t, v)
        t, v = (factor / np.maximum(factor.sum(axis=0), 1e-300) for factor in (t, v))
    return Factors(u, t, v)
