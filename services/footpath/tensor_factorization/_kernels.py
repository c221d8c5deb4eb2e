"""Loops over the filled cells, which are grouped by visitor.

Visitor i's cells are `offsets[i]:offsets[i + 1]`. u, t and v are (visitor, pattern), (place,
pattern) and (hour, pattern). Indices are unsigned, which spares numba a check on each.
"""

import numpy as np
from numba import njit

# Keeps a weight from reaching zero, from where no multiplication could bring it back.
_FLOOR = 1e-12


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
def share_out(
    offsets: np.ndarray,
    place: np.ndarray,
    hour: np.ndarray,
    value: np.ndarray,
    u: np.ndarray,
    t: np.ndarray,
    v: np.ndarray,
    rounds: int,
    score: bool,
) -> tuple[np.ndarray, np.ndarray, float]:
    """Share each cell among the patterns in proportion to what they predict there.

    Each visitor's row of u becomes the sum of their shares, `rounds` times over. Returns the last
    round's shares summed by place and by hour and, with `score`, the sum of x log(prediction).
    """
    rank = u.shape[1]
    by_place, by_hour = np.zeros(t.shape), np.zeros(v.shape)
    part, own, fit = np.empty(rank), np.empty(rank), 0.0
    for i in range(len(offsets) - 1):
        for left in range(rounds, 0, -1):
            for k in range(rank):
                own[k] = 0.0
            for cell in range(offsets[i], offsets[i + 1]):
                j, h, total = place[cell], hour[cell], 1e-200
                for k in range(rank):
                    part[k] = u[i, k] * t[j, k] * v[h, k]
                    total += part[k]
                ratio = value[cell] / total
                if left > 1:
                    for k in range(rank):
                        own[k] += part[k] * ratio
                    continue
                for k in range(rank):
                    share = part[k] * ratio
                    own[k] += share
                    by_place[j, k] += share
                    by_hour[h, k] += share
                if score:
                    fit += value[cell] * np.log(total)
            for k in range(rank):
                u[i, k] = max(own[k], _FLOOR)
    return by_place, by_hour, fit


@njit(cache=True, nogil=True)
def fobos_epoch(
    draws: np.ndarray,
    where: np.ndarray,
    value: np.ndarray,
    factors: tuple[np.ndarray, np.ndarray, np.ndarray],
    steps: np.ndarray,
    penalty: float,
) -> None:
    """For each drawn cell, step the visitor's row, then the place's, then the hour's, in place."""
    u, t, v = factors
    for cell in draws:
        i, j, h = where[0, cell], where[1, cell], where[2, cell]
        rows = (u[i], t[j], v[h])
        for axis in range(3):
            row, second, third = rows[axis], rows[(axis + 1) % 3], rows[(axis + 2) % 3]
            error = value[cell]
            for k in range(len(row)):
                error -= row[k] * second[k] * third[k]
            for k in range(len(row)):
                moved = row[k] + steps[axis] * 2 * error * second[k] * third[k]
                row[k] = max((row[k] if moved < 0 else moved) - steps[axis] * penalty, 0.0)
