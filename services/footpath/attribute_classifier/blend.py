"""The default model: a calibrated blend of a linear model, trees and networks."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from footpath.attribute_classifier.calibration import calibrated, cross_calibrate
from footpath.attribute_classifier.feature_blocks import block_named
from footpath.attribute_classifier.linear import Model, fit_linear, linear_scores
from footpath.attribute_classifier.nonlinear import (
    fit_networks,
    fit_trees,
    network_scores,
    tree_scores,
)
from footpath.shared.domain.labels import FOLDS, cross_validate
from footpath.shared.errors import InputError

_NONLINEAR_ROWS = 20_000
_SCORERS = {
    "linear": linear_scores,
    "plain": linear_scores,
    "trees": tree_scores,
    "networks": network_scores,
}


def _columns_read(blocks: np.ndarray) -> dict[str, np.ndarray]:
    """Return a mask of the columns that each member reads, given each column's block name."""
    names, block_of_column = np.unique(blocks, return_inverse=True)
    declared = [block_named(name) for name in names]
    flags = {
        "linear": [block.for_linear for block in declared],
        "plain": [block.for_plain_linear for block in declared],
        "trees": [block.for_trees for block in declared],
        "networks": [block.for_networks for block in declared],
    }
    # A caller's own matrix has no declared block, and the plain model still needs columns.
    if not any(flags["plain"]):
        flags["plain"] = flags["linear"]
    return {member: np.array(flag)[block_of_column] for member, flag in flags.items()}


def fit_blend(x: sparse.csr_array, y: np.ndarray, blocks: np.ndarray, seed: int) -> Model:
    """The members' arrays, as "member.name". Rows must be in no meaningful order."""
    reads = _columns_read(blocks)
    block = np.unique(blocks[reads["linear"]], return_inverse=True)[1]
    # The first rows, and one of each class in case those lack it.
    some = np.union1d(np.arange(min(len(y), _NONLINEAR_ROWS)), np.unique(y, return_index=True)[1])
    members = {
        "linear": fit_linear(x[:, reads["linear"]], y, block),
        # One penalty for all, which errs differently from the learned ones.
        "plain": fit_linear(x[:, reads["plain"]], y, np.zeros(reads["plain"].sum(), int)),
        "trees": fit_trees(x[some][:, reads["trees"]], y[some], seed),
        "networks": fit_networks(x[some][:, reads["networks"]], y[some], seed),
    }
    return {
        f"{member}.{name}": array
        for member, model in members.items()
        for name, array in {**model, "reads": reads[member]}.items()
    }


def blend_scores(model: Model, x: sparse.csr_array) -> np.ndarray:
    """(visitor, class, member)."""
    found = []
    for member, score in _SCORERS.items():
        own = {name.partition(".")[2]: model[name] for name in model if name.startswith(member)}
        found.append(score(own, x[:, own["reads"]]))
    return np.stack(found, axis=2)


def first_weights(labels: int) -> np.ndarray:
    """Trees and networks need more labels than a linear model to earn their place."""
    nonlinear = 0.7 * labels / (labels + 1500)
    return np.array([1 - 1.4 * nonlinear, *nonlinear * np.array([0.4, 0.55, 0.45])])


class AttributeClassifier(ClassifierMixin, BaseEstimator):
    """The default model, for any matrix with a row a customer. It needs no tuning.

    `fit` sets `classes_`, and `held_out_`: probabilities from cross-validation, which are NaN for
    the folds that a large set of labels had no need of.
    """

    def __init__(self, random_state: int | None = 0) -> None:
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, x: Any, y: Any, blocks: Sequence[str] | None = None) -> Self:
        """`blocks` names each column's kind. Columns of a kind should share a scale."""
        x, y = validate_data(self, x, y, accept_sparse="csr", dtype=np.float32)
        check_classification_targets(y)
        self.classes_, y = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("A model needs two values, and the labels have one class.")
        rng = check_random_state(self.random_state)
        order, seed = rng.permutation(len(y)), rng.randint(2**31)
        x, y, half = sparse.csr_array(x)[order], y[order], np.arange(len(y)) % (2 * FOLDS)
        kinds = np.array(["all"] * x.shape[1] if blocks is None else blocks)
        with threadpool_limits(1):
            self.model_, scores = cross_validate(
                y,
                half,
                lambda rows, labels: fit_blend(x[rows], labels, kinds, seed),
                lambda model, rows: blend_scores(model, x[rows]),
            )
        chances, self.calibration_ = cross_calibrate(scores, y, half, first_weights(len(y)))
        self.held_out_ = chances[np.argsort(order)]
        return self

    def predict_proba(self, x: Any) -> np.ndarray:
        check_is_fitted(self)
        x = validate_data(self, x, accept_sparse="csr", dtype=np.float32, reset=False)
        return calibrated(blend_scores(self.model_, sparse.csr_array(x)), self.calibration_)

    def predict(self, x: Any) -> np.ndarray:
        best = self.predict_proba(x).argmax(axis=1)
        return self.classes_[best]
