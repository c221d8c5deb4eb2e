"""Turning paths into numeric features, without labels, by their similarity to landmark paths.

A path is the sequence of categories at which a visit stopped. Landmarks are paths chosen so that
every path is near one of them in Levenshtein distance.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from footpath.path_gender.distances import Alphabet, Distinct, Path, distances
from footpath.path_gender.search import representatives

_MAX_CANDIDATES = 1500


def choose_landmarks(distinct: Distinct, count: int, seed: int | None) -> list[Path]:
    """Return up to `count` landmarks, chosen greedily from a weighted sample of the paths.

    Each in turn is the path that most lowers the total distance to the nearest landmark.
    """
    chosen, weights = representatives(
        distinct.weights(), _MAX_CANDIDATES, np.random.default_rng(seed)
    )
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
    """Return (distinct path, landmark) similarities: (1 - distance / the longer length) squared.

    This is 1 for the same path, and falls to 0 when every step differs.
    """
    lengths = (
        np.array([len(p) for p in paths], np.float32) for paths in (distinct.paths, landmarks)
    )
    similarity = np.square(
        1 - distinct.distances(landmarks) / np.maximum(np.maximum.outer(*lengths), 1)
    )
    # Sums of multiples of 1/256 are exact, so they do not depend on the order of the paths.
    return np.round(similarity * 256) / 256


def mean_by_owner(
    distinct: Distinct, values: np.ndarray, owner: np.ndarray, owners: int
) -> np.ndarray:
    """Return (owner, column): the mean of `values` over each owner's paths, or 0 with no path.

    `values` is (distinct path, column). `owner` gives the visitor, from 0 to `owners` - 1, of each
    path in the list from which `distinct` was made.
    """
    count = csr_array(
        (np.ones(len(owner), values.dtype), (owner, distinct.which)), (owners, len(values))
    )
    return count @ values / np.maximum(count.sum(axis=1), 1)[:, None]
