"""Describing paths, without labels, by how like they are to many landmark paths."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from footpath.path_gender.distances import Alphabet, Distinct, Path, distances
from footpath.path_gender.search import representatives

_CANDIDATES = 1500


def choose_landmarks(distinct: Distinct, count: int, seed: int | None) -> list[Path]:
    """Greedy medoids: each in turn is the path that brings the rest nearest to a landmark."""
    chosen, weights = representatives(distinct.weights(), _CANDIDATES, np.random.default_rng(seed))
    texts = Alphabet().texts(distinct.paths[i] for i in chosen)
    distance = distances(texts, texts).astype(np.int16)
    nearest, landmarks = np.full(len(texts), distance.max(initial=0) + 1, np.int16), []
    gains = (nearest - distance) @ weights
    for _ in range(min(count, len(texts))):
        best = gains.argmax()
        landmarks.append(distinct.paths[chosen[best]])
        nearer = np.flatnonzero(distance[best] < nearest)
        before, after = (
            np.maximum(d[nearer, None] - distance[nearer], 0) for d in (nearest, distance[best])
        )
        gains -= weights[nearer] @ (before - after)
        nearest[nearer], gains[best] = distance[best, nearer], -np.inf
    return landmarks


def likeness(distinct: Distinct, landmarks: Sequence[Path]) -> np.ndarray:
    """(distinct path, landmark): 1 for the same path, falling to 0 when every step differs."""
    lengths = (
        np.array([len(p) for p in paths], np.float32) for paths in (distinct.paths, landmarks)
    )
    alike = np.square(1 - distinct.distances(landmarks) / np.maximum(np.maximum.outer(*lengths), 1))
    # Sums of such steps are exact, so they do not depend on the order of the paths.
    return np.round(alike * 256) / 256


def mean_by_owner(
    distinct: Distinct, values: np.ndarray, owner: np.ndarray, owners: int
) -> np.ndarray:
    """The mean, over each owner's paths, of rows given for the distinct paths."""
    count = csr_array(
        (np.ones(len(owner), values.dtype), (owner, distinct.which)), (owners, len(values))
    )
    return count @ values / np.maximum(count.sum(axis=1), 1)[:, None]
