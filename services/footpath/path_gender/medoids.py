"""Estimators that cluster paths around medoids, by Levenshtein distance.

A path is a sequence of categories, or a string with one character a step. A medoid is the path at a
cluster's centre. The Xie-Beni index is the mean cost of a path divided by the least distance
between two medoids, so it is low for compact, well separated clusters.
"""

import warnings
from collections.abc import Iterable
from numbers import Integral
from typing import Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from footpath.path_gender.distances import Alphabet, Distinct, Path, check_fuzzifier, fuzzy_shares
from footpath.path_gender.search import MedoidSearch, objective
from footpath.shared.errors import InputError

_MAX_AUTO_CLUSTERS = 12
MAX_CLUSTERS = 500


class KMedoids(ClusterMixin, BaseEstimator):
    """Crisp k-medoids, which minimises the sum of each path's distance to its nearest medoid.

    `n_clusters` is a number, or "auto" for the one with the least Xie-Beni index.

    `fit` sets `medoids_` (the paths themselves, the largest cluster's first), `n_clusters_`,
    `labels_` (each path's cluster), `shares_` (each cluster's share of the paths), `objective_` and
    `xie_beni_`.
    """

    def __init__(
        self, n_clusters: int | Literal["auto"] = "auto", random_state: int | None = None
    ) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state

    def _fuzzifier(self) -> float:
        return 1

    def fit(
        self, paths: Iterable[Path], y: None = None, sample_weight: np.ndarray | None = None
    ) -> Self:
        """Find the medoids. `sample_weight` has a weight for each path, and y is ignored."""
        m, distinct = self._fuzzifier(), Distinct.of(paths)
        weights = distinct.weights(sample_weight)
        if not len(weights) or not (weights > 0).all():
            raise InputError("Clustering needs at least one path, and weights over 0.")
        texts = Alphabet().texts(distinct.paths)
        seed = check_random_state(self.random_state).randint(2**31)
        search = MedoidSearch(texts, weights, m, np.random.default_rng(seed))

        def cluster(k: int) -> tuple[bool, float, float, np.ndarray, np.ndarray, np.ndarray]:
            medoids, distance = search.run(k)
            cost, sizes = objective(distance, weights, m), weights @ fuzzy_shares(distance, 1)
            separations = distance[medoids][~np.eye(k, dtype=bool)]
            xie_beni = cost / weights.sum() / max(separations.min(), 1) if k > 1 else np.inf
            # One far-off path against all the rest has a low index but is no useful clustering.
            is_trivial = np.count_nonzero(sizes > max(1, 0.01 * weights.sum())) < 2
            return bool(is_trivial), xie_beni, cost, medoids, distance, sizes

        best = min(
            map(cluster, self._cluster_counts(len(texts), weights.sum())),
            key=lambda found: found[:2],
        )
        _, self.xie_beni_, self.objective_, medoids, distance, sizes = best
        order = np.lexsort((medoids, -sizes))
        self.medoids_ = [distinct.paths[medoid] for medoid in medoids[order]]
        self.n_clusters_, self.shares_ = len(medoids), sizes[order] / sizes.sum()
        self.labels_ = distance[:, order].argmin(axis=1)[distinct.which]
        return self

    def _cluster_counts(self, distinct: int, total: float) -> Iterable[int]:
        """Return the numbers of clusters to try for `distinct` paths of weight `total`."""
        k = self.n_clusters
        if k == "auto":
            return range(
                min(2, distinct), min(max(int(total**0.5), 2), _MAX_AUTO_CLUSTERS, distinct) + 1
            )
        if not isinstance(k, Integral) or not 1 <= int(k) <= MAX_CLUSTERS:
            raise InputError(f"n_clusters must be from 1 to {MAX_CLUSTERS}, or 'auto', not {k!r}.")
        if int(k) > distinct:
            warnings.warn(
                f"n_clusters was lowered to {distinct}, the number of distinct paths.", stacklevel=3
            )
        return [min(int(k), distinct)]

    def predict_proba(self, paths: Iterable[Path]) -> np.ndarray:
        """Return the (path, medoid) memberships. Each row sums to 1."""
        check_is_fitted(self)
        distinct = Distinct.of(paths)
        return fuzzy_shares(distinct.distances(self.medoids_), self._fuzzifier())[distinct.which]

    def predict(self, paths: Iterable[Path]) -> np.ndarray:
        """Return the position in `medoids_` of each path's nearest medoid."""
        return self.predict_proba(paths).argmax(axis=1)


class FuzzyCMedoids(KMedoids):
    """Fuzzy c-medoids, which minimises the sum of u[i, k]^m * distance(path i, medoid k).

    u[i, k] is the membership of path i in cluster k, and the fuzzifier m is over 1. The other
    options and the fitted attributes are those of `KMedoids`.

    The source is Dogan and Oztaysi, "From indoor paths to gender prediction with soft clustering".
    They update memberships and medoids alternately. This class swaps medoids while the objective
    falls, which reaches a lower objective.
    """

    def __init__(
        self,
        n_clusters: int | Literal["auto"] = "auto",
        m: float = 2,
        random_state: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.m = m
        self.random_state = random_state

    def _fuzzifier(self) -> float:
        check_fuzzifier(self.m)
        return self.m
