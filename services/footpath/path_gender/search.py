"""A swap search for the medoids of weighted, distinct paths, in bounded memory.

A medoid is the path at a cluster's centre, and k is their number. m is the fuzzifier, and m = 1
means crisp clustering. A matrix of all pairs would not fit in memory, so the search keeps only the
distances from a pool of candidate medoids to a sample of the paths.
"""

import numpy as np

from footpath.path_gender._kernels import swap_costs
from footpath.path_gender.distances import distances, fuzzy_shares

# The search scores candidates on at most this many paths.
_MAX_SAMPLE_PATHS = 6000
_CANDIDATES = 160
_STARTS = 2
_MAX_POOL_EXPANSIONS = 4
_MAX_FINAL_PAIRS = 30_000_000


def objective(distance: np.ndarray, weights: np.ndarray, m: float) -> float:
    """Return the weighted sum of membership^m * distance. `distance` is (path, medoid)."""
    return float(weights @ (fuzzy_shares(distance, m) ** m * distance).sum(axis=1))


def representatives(
    weights: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of up to `count` paths, and weights with which they stand for all.

    This is priority sampling, which favours heavy paths and keeps weighted sums unbiased.
    """
    if len(weights) <= count:
        return np.arange(len(weights)), weights
    priority = weights / (1 - rng.random(len(weights)))
    order = np.argpartition(-priority, count)
    chosen = np.sort(order[:count])
    return chosen, np.maximum(weights[chosen], priority[order[count]])


class MedoidSearch:
    """A search whose pool of candidates is kept from one run to the next.

    `texts` holds the distinct paths as strings, the commonest first, and `weights` their weights.
    The pool starts as a weighted sample, and grows by the neighbours of the medoids found.
    """

    def __init__(
        self, texts: np.ndarray, weights: np.ndarray, m: float, rng: np.random.Generator
    ) -> None:
        self._texts, self._weights, self._m, self._rng = texts, weights, float(m), rng
        sample, sample_weights = representatives(weights, _MAX_SAMPLE_PATHS, rng)
        self._sample, self._sample_weights = texts[sample], sample_weights.astype(np.float32)
        self._pool, self._distance = np.empty(0, np.int64), np.empty((0, len(sample)), np.uint16)

    def run(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions of k medoids in `texts`, and the (path, medoid) distances."""
        size = max(_CANDIDATES, 3 * k)
        if len(self._pool) < size:
            has_few_paths = len(self._texts) <= 5 * size
            self._add_candidates(
                representatives(self._weights, 5 * size if has_few_paths else size, self._rng)[0]
            )
        chosen, cost = self._best_of_starts([], k)
        for _ in range(_MAX_POOL_EXPANSIONS):
            self._add_candidates(self._neighbours(self._pool[chosen], size))
            chosen, new_cost = self._swap(self._distance, self._sample_weights, chosen)
            if new_cost >= cost * (1 - 1e-6):
                break
            cost = new_cost
        chosen, _ = self._best_of_starts([chosen], k)
        if len(self._sample) == len(self._texts):
            return self._pool[chosen], self._distance[chosen].T
        # Costs on a sample are estimates, so the best few candidates are compared on all paths.
        finalists_per_medoid = _MAX_FINAL_PAIRS // len(self._texts) // k
        costs = (
            self._costs(self._distance, self._sample_weights, np.delete(chosen, slot))
            for slot in range(k)
        )
        close = np.concatenate(
            [np.argsort(cost, kind="stable")[: min(finalists_per_medoid, 12)] for cost in costs]
        )
        finalists = self._pool[np.r_[chosen, np.setdiff1d(close, chosen)]]
        distance = distances(self._texts[finalists], self._texts)
        chosen, _ = self._swap(distance, self._weights.astype(np.float32), np.arange(k))
        return finalists[chosen], distance[chosen].T

    def _best_of_starts(self, starts: list[np.ndarray], k: int) -> tuple[np.ndarray, float]:
        """Swap from `starts` and from some random starts, and return the best medoids and cost.

        Medoids are given as positions in the pool.
        """
        odds = np.sqrt(self._weights[self._pool])
        starts = starts + [
            self._rng.choice(len(self._pool), k, replace=False, p=odds / odds.sum())
            for _ in range(_STARTS)
        ]
        found = (self._swap(self._distance, self._sample_weights, start) for start in starts)
        return min(found, key=lambda result: result[1])

    def _add_candidates(self, paths: np.ndarray) -> None:
        """Add the paths at these positions to the pool, with their distances to the sample."""
        if len(new := np.setdiff1d(paths, self._pool)):
            self._pool = np.r_[self._pool, new]
            self._distance = np.vstack([self._distance, distances(self._texts[new], self._sample)])

    def _neighbours(self, medoids: np.ndarray, count: int) -> np.ndarray:
        """Return up to `count` paths outside the pool: the nearest to each medoid.

        Ties go to the commoner paths, which come first.
        """
        untried = np.setdiff1d(np.arange(len(self._texts)), self._pool, assume_unique=True)
        nearest = np.argsort(distances(self._texts[medoids], self._texts[untried]), kind="stable")
        return untried[nearest[:, : count // len(medoids)].ravel()]

    def _costs(self, distance: np.ndarray, weights: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Return the objective with each candidate added to the medoids `others`.

        `distance` is (candidate, path). A candidate that is already a medoid costs infinity.
        """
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
        """Replace each medoid in turn by the best candidate, until none changes.

        Return the medoids, as rows of the (candidate, path) `distance`, and their objective.
        """
        chosen, slot, unchanged = start.copy(), 0, 0
        while unchanged < len(chosen):
            costs = self._costs(distance, weights, np.delete(chosen, slot))
            if costs.min() < costs[chosen[slot]] * (1 - 1e-6):
                chosen[slot], unchanged = costs.argmin(), 0
            cost, slot, unchanged = costs[chosen[slot]], (slot + 1) % len(chosen), unchanged + 1
        return chosen, float(cost)
