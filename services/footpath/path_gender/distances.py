"""Levenshtein distance over whole categories, and the fuzzy memberships that follow from it."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from footpath.shared.errors import InputError, TooLargeError
from footpath.shared.threads import thread_count

Path = str | Sequence[Hashable]
MAX_STEPS = 10_000
_PAIRS_A_THREAD = 500_000


class Alphabet(dict[Hashable, str]):
    """Writes paths with one character a category, which is what RapidFuzz is fastest on."""

    def __missing__(self, category: Hashable) -> str:
        return self.setdefault(category, chr(len(self) + 1))

    def texts(self, paths: Iterable[Path]) -> np.ndarray:
        texts = ["".join(map(self.__getitem__, path)) for path in paths]
        if max(map(len, texts), default=0) > MAX_STEPS:
            raise TooLargeError(f"A path has over {MAX_STEPS:,} steps, the limit.")
        return np.array(texts, object)


@dataclass(frozen=True)
class Distinct:
    """Paths repeat, so work is done on the distinct ones, the commonest first."""

    paths: list[Path]
    # Of each given path, its position in `paths`.
    which: np.ndarray

    @classmethod
    def of(cls, paths: Iterable[Path]) -> "Distinct":
        if isinstance(paths, str):
            raise InputError("Give a list of paths, not one string.")
        given = paths.to_list() if hasattr(paths, "to_list") else list(paths)
        seen: dict[Hashable, int] = {}
        keys = (path if isinstance(path, str) else tuple(path) for path in given)
        # Each path's first row. Repeats' keys are dropped at once, which spares the collector.
        first = np.fromiter(map(seen.setdefault, keys, count()), np.int64, len(given))
        examples = np.argsort(-np.bincount(first), kind="stable")[: len(seen)]
        position = np.empty(len(given), np.int64)
        position[examples] = np.arange(len(examples))
        return cls([given[example] for example in examples.tolist()], position[first])

    def weights(self, given: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(self.which, given, len(self.paths)).astype(float)

    def distances(self, others: Iterable[Path]) -> np.ndarray:
        alphabet = Alphabet()
        return distances(alphabet.texts(self.paths), alphabet.texts(others))


def distances(texts: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(text, other), as uint16."""
    workers = min(thread_count(), len(texts) * len(others) // _PAIRS_A_THREAD + 1)
    return cdist(
        texts.tolist(),
        others.tolist(),
        scorer=Levenshtein.distance,
        dtype=np.uint16,
        workers=workers,
    )


def check_fuzzifier(m: float) -> None:
    if not 1 < m < np.inf:
        raise InputError(f"m must be a number over 1, not {m!r}.")


def fuzzy_shares(distance: np.ndarray, m: float) -> np.ndarray:
    """u[i, k] = 1 / sum_j (d_ik / d_ij)^(1 / (m - 1)). Medoids at distance 0 share it all.

    With m = 1, the nearest medoids share it all.
    """
    nearest = distance.min(axis=1, keepdims=True)
    if m == 1:
        closeness = (distance == nearest).astype(float)
    else:
        closeness = np.where(nearest > 0, nearest / np.maximum(distance, 1), distance == 0)
        closeness **= 1 / (m - 1)
    return closeness / closeness.sum(axis=1, keepdims=True)


def memberships(paths: Iterable[Path], medoids: Iterable[Path], m: float = 2) -> np.ndarray:
    """(path, medoid): how far each path belongs to each medoid. Each row sums to 1.

    A path is a string with one character a step, or a sequence of categories.
    """
    check_fuzzifier(m)
    if not (medoids := list(medoids)):
        raise InputError("Memberships need at least one medoid.")
    distinct = Distinct.of(paths)
    return fuzzy_shares(distinct.distances(medoids), m)[distinct.which]
