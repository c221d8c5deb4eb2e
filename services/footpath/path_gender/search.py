"""A swap search for the medoids of weighted, distinct paths, in bounded memory."""

import numpy as np

from footpath.path_gender._kernels import swap_costs
from footpath.path_gender.distances import distances, fuzzy_shares

# The search scores candidates on at most this many paths.
_JUDGES = 6000
_CANDIDATES = 160
_STARTS = 2
_WIDENINGS = 4
_FINAL_PAIRS = 30_000_000


def objective(distance: np.ndarray, weights: np.ndarray, m: float) -> float:
    """The sum of u^m d. `distance` is (path, medoid)."""
    return float(weights @ (fuzzy_shares(distance, m) ** m * distance).sum(axis=1))


def representatives(
    weights: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """`count` paths, and weights with which they stand for all (priority sampling)."""
    if len(weights) <= count:
        return np.arange(len(weights)), weights
    priority = weights / (1 - rng.random(len(weights)))
    order = np.argpartition(-priority, count)
    chosen = np.sort(order[:count])
    return chosen, np.maximum(weights[chosen], priority[order[count]])


class MedoidSearch:
    """m = 1 is crisp. The candidates start as likely paths, and grow round the medoids found."""

    def __init__(
        self, texts: np.ndarray, weights: np.ndarray, m: float, rng: np.random.Generator
    ) -> None:
        self._texts, self._weights, self._m, self._rng = texts, weights, float(m), rng
        judges, judge_weights = representatives(weights, _JUDGES, rng)
        self._judges, self._judge_weights = texts[judges], judge_weights.astype(np.float32)
        self._pool, self._distance = np.empty(0, np.int64), np.empty((0, len(judges)), np.uint16)

    def run(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The medoids, and every path's distance to each."""
        size = max(_CANDIDATES, 3 * k)
        if len(self._pool) < size:
            few = len(self._texts) <= 5 * size
            self._widen(representatives(self._weights, 5 * size if few else size, self._rng)[0])
        chosen, cost = self._best_of([], k)
        for _ in range(_WIDENINGS):
            self._widen(self._neighbours(self._pool[chosen], size))
            chosen, lower = self._swap(self._distance, self._judge_weights, chosen)
            if lower >= cost * (1 - 1e-6):
                break
            cost = lower
        chosen, _ = self._best_of([chosen], k)
        if len(self._judges) == len(self._texts):
            return self._pool[chosen], self._distance[chosen].T
        # The judges were a sample, so the closest calls are settled on all paths.
        each = _FINAL_PAIRS // len(self._texts) // k
        costs = (
            self._costs(self._distance, self._judge_weights, np.delete(chosen, slot))
            for slot in range(k)
        )
        close = np.concatenate([np.argsort(cost, kind="stable")[: min(each, 12)] for cost in costs])
        finalists = self._pool[np.r_[chosen, np.setdiff1d(close, chosen)]]
        distance = distances(self._texts[finalists], self._texts)
        chosen, _ = self._swap(distance, self._weights.astype(np.float32), np.arange(k))
        return finalists[chosen], distance[chosen].T

    def _best_of(self, starts: list[np.ndarray], k: int) -> tuple[np.ndarray, float]:
        chances = np.sqrt(self._weights[self._pool])
        starts = starts + [
            self._rng.choice(len(self._pool), k, replace=False, p=chances / chances.sum())
            for _ in range(_STARTS)
        ]
        found = (self._swap(self._distance, self._judge_weights, start) for start in starts)
        return min(found, key=lambda result: result[1])

    def _widen(self, paths: np.ndarray) -> None:
        if len(new := np.setdiff1d(paths, self._pool)):
            self._pool = np.r_[self._pool, new]
            self._distance = np.vstack([self._distance, distances(self._texts[new], self._judges)])

    def _neighbours(self, medoids: np.ndarray, count: int) -> np.ndarray:
        """The untried paths nearest each medoid. Ties go to the commoner, which come first."""
        untried = np.setdiff1d(np.arange(len(self._texts)), self._pool, assume_unique=True)
        nearest = np.argsort(distances(self._texts[medoids], self._texts[untried]), kind="stable")
        return untried[nearest[:, : count // len(medoids)].ravel()]

    def _costs(self, distance: np.ndarray, weights: np.ndarray, others: np.ndarray) -> np.ndarray:
        known = distance[others].astype(np.float32)
        if self._m == 1:
            rest = known.min(axis=0, initial=1e9)
        else:
            with np.errstate(divide="ignore"):
                rest = np.minimum((known ** np.float32(1 / (1 - self._m))).sum(axis=0), 1e20)
        costs = swap_costs(distance, weights, rest, self._m)
        costs[others] = np.inf
        return costs

    def _swap(
        self, distance: np.ndarray, weights: np.ndarray, start: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """Give each place in turn to its best candidate, until none changes."""
        chosen, slot, unchanged = start.copy(), 0, 0
        while unchanged < len(chosen):
            costs = self._costs(distance, weights, np.delete(chosen, slot))
            if costs.min() < costs[chosen[slot]] * (1 - 1e-6):
                chosen[slot], unchanged = costs.argmin(), 0
            cost, slot, unchanged = costs[chosen[slot]], (slot + 1) % len(chosen), unchanged + 1
        return chosen, float(cost)
