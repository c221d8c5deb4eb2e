"""Compiled loops over the filled (non-zero) cells of a visitor x place x hour tensor.

Cell c is at `place[c]` and `hour[c]` and holds `value[c]`. The factors u, t and v are (visitor,
pattern), (place, pattern) and (hour, pattern), and they predict the cell (i, j, h) as the sum over
k of u[i, k] * t[j, k] * v[h, k]. Indices are unsigned, which spares numba a check on each.
"""

import numpy as np
from numba import njit

# This keeps a weight from reaching zero, from where no multiplication could bring it back.
_MIN_WEIGHT = 1e-12
# How much of a named pattern may lie outside its places, and outside its hours.
_MAX_DRIFT = 1 / 3


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
def expectation_kernel(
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
    """Run the E-step of the Poisson model, and update u in place.

    Each cell's value is divided among the patterns in proportion to what they predict there.
    Visitor i has the cells `offsets[i]:offsets[i + 1]`, and u[i] becomes the sum of their shares.
    This is repeated `rounds` times, with t and v fixed.

    Return the last round's shares summed by (place, pattern) and by (hour, pattern), and the sum of
    value * log(prediction), which is 0 unless `score` is True.
    """
    rank = u.shape[1]
    by_place, by_hour = np.zeros(t.shape), np.zeros(v.shape)
    predicted, by_visitor, likelihood = np.empty(rank), np.empty(rank), 0.0
    for i in range(len(offsets) - 1):
        for rounds_left in range(rounds, 0, -1):
            for k in range(rank):
                by_visitor[k] = 0.0
            for cell in range(offsets[i], offsets[i + 1]):
                j, h, total = place[cell], hour[cell], 1e-200
                for k in range(rank):
                    predicted[k] = u[i, k] * t[j, k] * v[h, k]
                    total += predicted[k]
                ratio = value[cell] / total
                if rounds_left > 1:
                    for k in range(rank):
                        by_visitor[k] += predicted[k] * ratio
                    continue
                for k in range(rank):
                    share = predicted[k] * ratio
                    by_visitor[k] += share
                    by_place[j, k] += share
                    by_hour[h, k] += share
                if score:
                    likelihood += value[cell] * np.log(total)
            for k in range(rank):
                u[i, k] = max(by_visitor[k], _MIN_WEIGHT)
    return by_place, by_hour, likelihood


@njit(cache=True, nogil=True, error_model="numpy")
def likeliest_shares(totals: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """Run an M-step: return the likeliest shares that keep named patterns mostly in their masks.

    `totals` and the result are (place, pattern) or (hour, pattern). `masks` has a column for each
    of the first patterns, which are the named ones.
    """
    shares = totals + _MIN_WEIGHT
    for k in range(shares.shape[1]):
        inside, outside = 0.0, 0.0
        for j in range(len(shares)):
            if k < masks.shape[1] and not masks[j, k]:
                outside += shares[j, k]
            else:
                inside += shares[j, k]
        drift = min(outside / (inside + outside), _MAX_DRIFT)
        for j in range(len(shares)):
            if k < masks.shape[1] and not masks[j, k]:
                shares[j, k] *= drift / outside
            else:
                shares[j, k] *= (1 - drift) / inside
    return shares


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
def assign_visits(
    offsets: np.ndarray,
    place: np.ndarray,
    hour: np.ndarray,
    weight: np.ndarray,
    log_t: np.ndarray,
    log_v: np.ndarray,
    chances: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, float]:
    """Run the E-step of the model of visits, and fill the (visit, pattern) `chances`.

    Visit i has the cells `offsets[i]:offsets[i + 1]`, which all have its starting hour. `log_v`
    includes the log of each pattern's share of visits. Return the chances summed by (place,
    pattern), with their weights, and by (hour, pattern), and the log-likelihood.
    """
    rank = log_t.shape[1]
    by_place, by_hour = np.zeros(log_t.shape), np.zeros(log_v.shape)
    score, likelihood = np.empty(rank), 0.0
    for i in range(len(offsets) - 1):
        h = hour[offsets[i]]
        for k in range(rank):
            score[k] = log_v[h, k]
        for cell in range(offsets[i], offsets[i + 1]):
            for k in range(rank):
                score[k] += weight[cell] * log_t[place[cell], k]
        best, total = score[0], 0.0
        for k in range(1, rank):
            best = max(best, score[k])
        for k in range(rank):
            # Most patterns are far too unlikely to be worth an exponential.
            score[k] = np.exp(score[k] - best) if score[k] > best - 12 else 0.0
            total += score[k]
        likelihood += best + np.log(total)
        for k in range(rank):
            score[k] /= total
            chances[i, k] = score[k]
            by_hour[h, k] += score[k]
        for cell in range(offsets[i], offsets[i + 1]):
            for k in range(rank):
                by_place[place[cell], k] += weight[cell] * score[k]
    return by_place, by_hour, likelihood


@njit(cache=True, nogil=True)
def fobos_epoch(
    draws: np.ndarray,
    coordinates: np.ndarray,
    value: np.ndarray,
    factors: tuple[np.ndarray, np.ndarray, np.ndarray],
    steps: np.ndarray,
    penalty: float,
) -> None:
    """Take a FOBOS (forward-backward splitting) step for each cell in `draws`, in place.

    A step is gradient descent on the cell's squared error, followed by shrinkage by the L1
    `penalty`. It updates the visitor's row of u, then the place's row of t, then the hour's row of
    v, with the three step sizes in `steps`. A gradient step that would make a weight negative is
    skipped. `coordinates` is (3, cell): each cell's visitor, place and hour.
    """
    u, t, v = factors
    for cell in draws:
        i, j, h = coordinates[0, cell], coordinates[1, cell], coordinates[2, cell]
        rows = (u[i], t[j], v[h])
        for axis in range(3):
            row, second, third = rows[axis], rows[(axis + 1) % 3], rows[(axis + 2) % 3]
            error = value[cell]
            for k in range(len(row)):
                error -= row[k] * second[k] * third[k]
            for k in range(len(row)):
                moved = row[k] + steps[axis] * 2 * error * second[k] * third[k]
                row[k] = max((row[k] if moved < 0 else moved) - steps[axis] * penalty, 0.0)
