import numpy as np
from numba import njit


@njit(cache=True, nogil=True)
def em_step(
    cells: np.ndarray, values: np.ndarray, u: np.ndarray, t: np.ndarray, v: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Share each filled cell among the patterns, and sum the shares along each axis."""
    new_u, new_t, new_v = np.zeros_like(u), np.zeros_like(t), np.zeros_like(v)
    for cell in range(len(values)):
        i, j, h = cells[0, cell], cells[1, cell], cells[2, cell]
        total = 1e-300
        for k in range(u.shape[1]):
            total += u[i, k] * t[j, k] * v[h, k]
        for k in range(u.shape[1]):
            share = values[cell] * u[i, k] * t[j, k] * v[h, k] / total
            new_u[i, k] += share
            new_t[j, k] += share
            new_v[h, k] += share
    return new_u, new_t, new_v
