"""Levenshtein distance over whole categories, and the fuzzy memberships that follow from it."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from footpath.shared.errors import InputError
from footpath.shared.threads import thread_count

Path = str | Sequence[Hashable]
_PAIRS_A_THREAD = 500_000


def as_texts(*groups: Iterable[Path]) -> list[list[str]]:
    """Groups of paths with one character a category, which is what RapidFuzz is fastest on."""
    lists = [list(group) for group in groups]
    if all(isinstance(path, str) for paths in lists for path in paths):
        return lists  # type: ignore[return-value]
    letters: dict[Hashable, str] = {}

    def letter(category: Hashable) -> str:
        return letters.get(category) or letters.setdefault(category, chr(len(letters) + 1))

    return [["".join(map(letter, path)) for path in paths] for paths in lists]


def distances(paths: Sequence[str], others: Sequence[str]) -> np.ndarray:
    """(path, other), as uint16."""
    workers = min(thread_count(), len(paths) * len(others) // _PAIRS_A_THREAD + 1)
    return cdist(paths, others, scorer=Levenshtein.distance, dtype=np.uint16, workers=workers)


def check_fuzzifier(m: float) -> None:
    if not 1 < m < np.inf:
        raise InputError(f"m must be a number over 1, not {m!r}.")


def fuzzy_shares(distance: np.ndarray, m: float) -> np.ndarray:
    """u[i, k] = 1 / sum_j (d_ik / d_ij)^(1 / (m - 1)). Medoids at distance 0 share it all."""
    nearest = distance.min(axis=1, keepdims=True)
    closeness = np.where(nearest > 0, nearest / np.maximum(distance, 1), distance == 0)
    closeness **= 1 / (m - 1)
    return closeness / closeness.sum(axis=1, keepdims=True)


def memberships(paths: Iterable[Path], medoids: Iterable[Path], m: float = 2) -> np.ndarray:
    """(path, medoid): how far each path belongs to each medoid. Each row sums to 1.

    A path is a string with one character a step, or a sequence of categories.
    """
    check_fuzzifier(m)
    texts, centres = as_texts(paths, medoids)
    if not centres:
        raise InputError("Memberships need at least one medoid.")
    return fuzzy_shares(distances(texts, centres), m)
