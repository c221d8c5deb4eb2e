"""Estimators that predict an attribute, such as gender, from the paths of visits.

A path is a sequence of categories, or a string with one character a step. Each estimator takes a
path and a label for each visit. `groups` says whose visit each is, and then there is one prediction
a customer, in the order of `numpy.unique(groups)`. A medoid is the path at a cluster's centre, and
the fuzzifier m, over 1, sets how evenly memberships are spread.
"""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.utils.validation import check_is_fitted

from footpath.path_gender.distances import (
    Alphabet,
    Distinct,
    Path,
    as_list,
    check_fuzzifier,
    distances,
    fuzzy_shares,
)
from footpath.path_gender.landmarks import choose_landmarks, likeness, mean_by_owner
from footpath.path_gender.medoids import KMedoids
from footpath.path_gender.search import representatives
from footpath.shared.domain.blank_labels import labelled_rows
from footpath.shared.errors import InputError

EQUAL = "equal"
_MAX_NEIGHBOURS = 20_000
_PAIRS_PER_BLOCK = 4_000_000


def _number_groups(groups: Any, paths: int) -> tuple[np.ndarray, int]:
    """Return each path's group, numbered from 0, and the number of groups.

    With no `groups`, each path is a group of its own.
    """
    names, owner = np.unique(np.arange(paths) if groups is None else groups, return_inverse=True)
    if len(owner) != paths:
        raise InputError(f"There are {paths} paths but {len(owner)} groups.")
    return owner, len(names)


def _check_count(option: str, given: int) -> None:
    if not isinstance(given, Integral) or given < 1:
        raise InputError(f"{option} must be a whole number from 1, not {given!r}.")


class PathEstimator(ClassifierMixin, BaseEstimator):
    """The base of the path classifiers.

    All that `fit` learns is `classes_`, the reference paths `paths_` and their `weights_`, so
    setting these three restores a stored model.
    """

    paths_: list[Path]
    weights_: np.ndarray

    def fit(self, paths: Sequence[Path], y: Any, groups: Any = None) -> Self:
        """Learn from a path and a label y for each visit. One with a blank label is left out."""
        given = as_list(paths)
        rows, y = labelled_rows(y, len(given), "path")
        if groups is not None:
            groups = _number_groups(groups, len(given))[0][rows]
        distinct = Distinct.of(given if len(rows) == len(given) else [given[row] for row in rows])
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("Fitting needs a label for each path, and at least two values.")
        counts = np.zeros((len(distinct.paths), len(self.classes_)))
        np.add.at(counts, (distinct.which, labels), 1)
        self._learn(distinct, counts, labels, groups)
        return self

    def _learn(
        self, distinct: Distinct, counts: np.ndarray, labels: np.ndarray, groups: Any
    ) -> None:
        """Set `paths_` and `weights_`.

        `counts` is the (distinct path, class) number of visits, and `labels` is each visit's class.
        """
        raise NotImplementedError

    def _score(self, distinct: Distinct) -> np.ndarray:
        """Return the (distinct path, class) scores."""
        raise NotImplementedError

    def predict_proba(self, paths: Sequence[Path], groups: Any = None) -> np.ndarray:
        """Return (path, class) memberships or, with `groups`, (customer, class) shares of votes.

        Each visit votes for its likeliest class. A tiny part of the mean membership is mixed in, so
        that a ranking has no needless ties.
        """
        check_is_fitted(self)
        distinct = Distinct.of(paths)
        shares = self._score(distinct)
        if groups is None:
            return shares[distinct.which]
        votes = 0.999 * fuzzy_shares(-shares.round(12), 1) + 0.001 * shares
        return mean_by_owner(distinct, votes, *_number_groups(groups, len(distinct.which)))

    def predict(self, paths: Sequence[Path], groups: Any = None) -> np.ndarray:
        """Return the likeliest value, or "equal" in a tie. A customer's visits vote on theirs."""
        probabilities = self.predict_proba(paths)
        if groups is not None:
            owner, owners = _number_groups(groups, len(probabilities))
            votes = fuzzy_shares(-probabilities.round(12), 1)
            probabilities = np.zeros((owners, probabilities.shape[1]))
            np.add.at(probabilities, owner, votes)
        is_tied = fuzzy_shares(-probabilities.round(12), 1).max(axis=1) < 1
        best = self.classes_[probabilities.argmax(axis=1)]
        return np.where(is_tied, EQUAL, best.astype(object)) if is_tied.any() else best


class MedoidClassifier(PathEstimator):
    """A classifier with one medoid for each value. A visit goes to the largest membership.

    With `crisp`, all of its membership goes to the nearest medoid. The source is Dogan and Oztaysi,
    "From indoor paths to gender prediction with soft clustering".
    """

    def __init__(self, m: float = 2, crisp: bool = False, random_state: int | None = 0) -> None:
        self.m = m
        self.crisp = crisp
        self.random_state = random_state

    def _learn(
        self, distinct: Distinct, counts: np.ndarray, labels: np.ndarray, groups: Any
    ) -> None:
        check_fuzzifier(self.m)
        if self.crisp and self.m != 2:
            raise InputError("m has no effect with crisp=True.")
        self.paths_, self.weights_ = [], np.eye(counts.shape[1])
        for class_counts in counts.T:
            paths = [distinct.paths[i] for i in np.flatnonzero(class_counts)]
            search = KMedoids(1, self.random_state)
            self.paths_ += search.fit(paths, sample_weight=class_counts[class_counts > 0]).medoids_

    def _score(self, distinct: Distinct) -> np.ndarray:
        return fuzzy_shares(distinct.distances(self.paths_), 1 if self.crisp else self.m)


class FuzzyKNN(PathEstimator):
    """Keller's fuzzy k-nearest-neighbours, in which nearer training visits have larger votes.

    Neighbours tied with the k-th count too, so the order of the training data does not matter.
    """

    def __init__(self, n_neighbors: int = 15, m: float = 2, random_state: int | None = 0) -> None:
        self.n_neighbors = n_neighbors
        self.m = m
        self.random_state = random_state

    def _learn(
        self, distinct: Distinct, counts: np.ndarray, labels: np.ndarray, groups: Any
    ) -> None:
        check_fuzzifier(self.m)
        _check_count("n_neighbors", self.n_neighbors)
        kept, _ = representatives(
            counts.sum(axis=1), _MAX_NEIGHBOURS, np.random.default_rng(self.random_state)
        )
        self.paths_, self.weights_ = [distinct.paths[i] for i in kept], counts[kept]

    def _score(self, distinct: Distinct) -> np.ndarray:
        alphabet, sizes = Alphabet(), self.weights_.sum(axis=1)
        texts, known = alphabet.texts(distinct.paths), alphabet.texts(self.paths_)
        block_shares = []
        for block in np.array_split(texts, len(texts) * len(known) // _PAIRS_PER_BLOCK + 1):
            distance = distances(block, known)
            radius = distance.min(axis=1, keepdims=True)
            while (
                too_few := (distance <= radius) @ sizes < min(self.n_neighbors, sizes.sum())
            ).any():
                radius[too_few] += 1
            # Keller's weights are d^(-2 / (m - 1)).
            votes = (
                fuzzy_shares(distance, (self.m + 1) / 2) * (distance <= radius)
            ) @ self.weights_
            block_shares.append(votes / votes.sum(axis=1, keepdims=True))
        return np.vstack(block_shares)


class PathClassifier(PathEstimator):
    """The default path model: logistic regression on a path's similarity to many medoids.

    Similarities are averaged over a customer's visits. `weights_` is (medoid + 1, class), and its
    last row holds the intercepts.
    """

    def __init__(self, n_medoids: int = 200, random_state: int | None = 0) -> None:
        self.n_medoids = n_medoids
        self.random_state = random_state

    def _learn(
        self, distinct: Distinct, counts: np.ndarray, labels: np.ndarray, groups: Any
    ) -> None:
        _check_count("n_medoids", self.n_medoids)
        self.paths_ = choose_landmarks(distinct, self.n_medoids, self.random_state)
        owner, owners = _number_groups(groups, len(labels))
        y = np.empty(owners, int)
        y[owner] = labels
        if (y[owner] != labels).any():
            raise InputError("The visits of one group must all have the same label.")
        x = mean_by_owner(distinct, likeness(distinct, self.paths_), owner, owners)
        model = LogisticRegression(alpha=2, max_iter=1000, tol=1e-3).fit(x, y)
        weights = np.c_[model.coef_, model.intercept_].T
        self.weights_ = np.c_[-weights, weights] / 2 if weights.shape[1] == 1 else weights

    def _score(self, distinct: Distinct) -> np.ndarray:
        return likeness(distinct, self.paths_) @ self.weights_[:-1] + self.weights_[-1]

    def predict_proba(self, paths: Sequence[Path], groups: Any = None) -> np.ndarray:
        """Return (path, class) probabilities or, with `groups`, (customer, class) ones."""
        check_is_fitted(self)
        distinct = Distinct.of(paths)
        owner, owners = _number_groups(groups, len(distinct.which))
        return softmax(
            mean_by_owner(distinct, self._score(distinct), owner, owners).astype(float), axis=1
        )

    def predict(self, paths: Sequence[Path], groups: Any = None) -> np.ndarray:
        """Return the likeliest value for each path or, with `groups`, for each customer."""
        best = self.predict_proba(paths, groups).argmax(axis=1)
        return self.classes_[best]
