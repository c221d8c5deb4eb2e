"""The compiled inner loop of the search for medoids, which are the paths at clusters' centres."""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
def swap_costs(distance: np.ndarray, weight: np.ndarray, rest: np.ndarray, m: float) -> np.ndarray:
    """Return, for each candidate, the clustering objective if it joined the other medoids.

    `distance` is (candidate, path), `weight` and `rest` have an entry a path, and m is the
    fuzzifier. With the best memberships, a path at distances d from the medoids costs (sum of d^(-1
    / (m - 1)))^(1 - m), and `rest` is that sum over the other medoids. For m = 1, which is crisp
    clustering, `rest` is the least distance to them.
    """
    costs, one = np.empty(len(distance)), np.float32(1)
    for candidate in range(len(distance)):
        row, total = distance[candidate], np.float32(0)
        if m == 1:
            for i in range(len(row)):
                total += weight[i] * min(np.float32(row[i]), rest[i])
        elif m == 2:
            for i in range(len(row)):
                total += weight[i] * np.float32(row[i]) / (one + rest[i] * np.float32(row[i]))
        else:
            for i in range(len(row)):
                if row[i]:
                    total += np.float32(weight[i] * (rest[i] + row[i] ** (1 / (1 - m))) ** (1 - m))
        costs[candidate] = total
    return costs
