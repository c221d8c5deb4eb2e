"""Levenshtein distance between paths, and the fuzzy memberships that follow from it.

A path is the sequence of categories at which a visit stopped, or a string with one character a
step. Inserting, deleting or replacing a whole step costs 1. A medoid is the path at a cluster's
centre. m is the fuzzifier: the larger it is, the more evenly a path is shared among medoids.
"""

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
_PAIRS_PER_THREAD = 500_000


class Alphabet(dict[Hashable, str]):
    """A mapping from each category to one character, since RapidFuzz is fastest on strings."""

    def __missing__(self, category: Hashable) -> str:
        return self.setdefault(category, chr(len(self) + 1))

    def texts(self, paths: Iterable[Path]) -> np.ndarray:
        """Return an array of the paths as strings. Compare only strings of the same alphabet."""
        texts = ["".join(map(self.__getitem__, path)) for path in paths]
        if max(map(len, texts), default=0) > MAX_STEPS:
            raise TooLargeError(f"A path has over {MAX_STEPS:,} steps, the limit.")
        return np.array(texts, object)


def as_list(paths: Iterable[Path]) -> list[Path]:
    """Return the paths of a list, or of a pandas or polars series."""
    if isinstance(paths, str):
        raise InputError("Give a list of paths, not one string.")
    if hasattr(paths, "columns"):
        raise InputError("Give the frame's column of paths, not the whole frame.")
    given = paths.to_list() if hasattr(paths, "to_list") else list(paths)
    if not all(issubclass(kind, Iterable) for kind in set(map(type, given))):
        raise InputError("A path is blank, or is not a sequence of steps.")
    return given


@dataclass(frozen=True)
class Distinct:
    """The distinct paths of a list, the commonest first. Paths repeat, so this saves work."""

    paths: list[Path]
    # This holds each given path's position in `paths`.
    which: np.ndarray

    @classmethod
    def of(cls, paths: Iterable[Path]) -> Distinct:
        """Return the distinct paths of a list or a series."""
        given = as_list(paths)
        seen: dict[Hashable, int] = {}
        keys = (path if isinstance(path, str) else tuple(path) for path in given)
        # Find each path's first row. Repeats' keys are freed at once, sparing garbage collection.
        first = np.fromiter(map(seen.setdefault, keys, count()), np.int64, len(given))
        examples = np.argsort(-np.bincount(first), kind="stable")[: len(seen)]
        if any(isinstance(path, str) and " > " in path for path in seen):
            raise InputError(
                "In a string, each character is a step. Split paths such as those of visits.csv "
                "into lists first, with .str.split(' > ')."
            )
        position = np.empty(len(given), np.int64)
        position[examples] = np.arange(len(examples))
        return cls([given[example] for example in examples.tolist()], position[first])

    def weights(self, given: np.ndarray | None = None) -> np.ndarray:
        """Return each distinct path's count, or the sum of the `given` weights of its copies."""
        return np.bincount(self.which, given, len(self.paths)).astype(float)

    def distances(self, others: Iterable[Path]) -> np.ndarray:
        """Return the (distinct path, other path) Levenshtein distances."""
        alphabet = Alphabet()
        return distances(alphabet.texts(self.paths), alphabet.texts(others))


def distances(texts: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the (text, other) Levenshtein distances, as uint16, of two arrays of strings."""
    workers = min(thread_count(), len(texts) * len(others) // _PAIRS_PER_THREAD + 1)
    return cdist(
        texts.tolist(),
        others.tolist(),
        scorer=Levenshtein.distance,
        dtype=np.uint16,
        workers=workers,
    )


def check_fuzzifier(m: float) -> None:
    """Raise InputError unless m is finite and over 1."""
    if not 1 < m < np.inf:
        raise InputError(f"m must be a number over 1, not {m!r}.")


def fuzzy_shares(distance: np.ndarray, m: float) -> np.ndarray:
    """Return (path, medoid) memberships u from (path, medoid) distances d.

    u[i, k] = 1 / sum_j (d[i, k] / d[i, j])^(1 / (m - 1)). Medoids at distance 0 share all of a
    path's membership equally. With m = 1, the nearest medoids do.
    """
    nearest = distance.min(axis=1, keepdims=True)
    if m == 1:
        closeness = (distance == nearest).astype(float)
    else:
        closeness = np.where(nearest > 0, nearest / np.maximum(distance, 1), distance == 0)
        closeness **= 1 / (m - 1)
    return closeness / closeness.sum(axis=1, keepdims=True)


def memberships(paths: Iterable[Path], medoids: Iterable[Path], m: float = 2) -> np.ndarray:
    """Return (path, medoid): the degree to which each path belongs to each medoid.

    Each row sums to 1. A path is a string with one character a step, or a sequence of categories.
    """
    check_fuzzifier(m)
    if not (medoids := list(medoids)):
        raise InputError("Memberships need at least one medoid.")
    distinct = Distinct.of(paths)
    return fuzzy_shares(distinct.distances(medoids), m)[distinct.which]
