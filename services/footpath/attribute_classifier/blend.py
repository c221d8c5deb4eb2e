"""The default model: a calibrated blend of two linear models, boosted trees and neural networks.

These four are the blend's members. "linear" learns a penalty for each block of features, which is a
group of columns with one meaning and scale, and "plain" has one penalty for all. x is (visitor,
feature), and y holds each visitor's class. A model is a dict of plain arrays.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data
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
from footpath.shared.domain.blank_labels import labelled_rows
from footpath.shared.domain.labels import FOLDS, cross_validate
from footpath.shared.errors import InputError

_MAX_NONLINEAR_ROWS = 20_000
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
    """Fit the members, and return their arrays under keys of the form "member.name".

    y counts from 0, and `blocks` has the name of each column's block. The rows must be in random
    order, because some members learn from only the first ones.
    """
    reads = _columns_read(blocks)
    block = np.unique(blocks[reads["linear"]], return_inverse=True)[1]
    # Trees and networks are slow, so they get the first rows, plus one of each class.
    subset = np.union1d(
        np.arange(min(len(y), _MAX_NONLINEAR_ROWS)), np.unique(y, return_index=True)[1]
    )
    members = {
        "linear": fit_linear(x[:, reads["linear"]], y, block),
        # With one penalty for all it makes different errors, which helps the blend.
        "plain": fit_linear(x[:, reads["plain"]], y, np.zeros(reads["plain"].sum(), int)),
        "trees": fit_trees(x[subset][:, reads["trees"]], y[subset], seed),
        "networks": fit_networks(x[subset][:, reads["networks"]], y[subset], seed),
    }
    return {
        f"{member}.{name}": array
        for member, model in members.items()
        for name, array in {**model, "reads": reads[member]}.items()
    }


def blend_scores(model: Model, x: sparse.csr_array) -> np.ndarray:
    """Return each member's scores, in log-odds, as (visitor, class, member)."""
    scores_by_member = []
    for member, score in _SCORERS.items():
        arrays = {name.partition(".")[2]: model[name] for name in model if name.startswith(member)}
        scores_by_member.append(score(arrays, x[:, arrays["reads"]]))
    return np.stack(scores_by_member, axis=2)


def first_weights(labels: int) -> np.ndarray:
    """Return the members' weights before calibration, given the number of labels.

    The order is linear, plain, trees, networks. The last two need more labels to be useful, so
    their weights grow with that number.
    """
    nonlinear = 0.7 * labels / (labels + 1500)
    return np.array([1 - 1.4 * nonlinear, *nonlinear * np.array([0.4, 0.55, 0.45])])


class AttributeClassifier(ClassifierMixin, BaseEstimator):
    """The default model, for any matrix with a row a customer. It needs no tuning.

    `fit` sets `classes_` and `held_out_`. The latter holds (customer, class) probabilities from
    cross-validation, which are NaN for a blank label, and for the folds that were skipped because
    labels were plentiful.
    """

    def __init__(self, random_state: int | None = 0) -> None:
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, x: Any, y: Any, blocks: Sequence[str] | None = None) -> Self:
        """Fit the blend, and calibrate it by cross-validation.

        `blocks` names each column's block. Columns of a block should share a scale. A name declared
        in `feature_blocks.BLOCKS` is treated as declared there.
        """
        x = validate_data(self, x, accept_sparse="csr", dtype=np.float32)
        labelled, y = labelled_rows(
            column_or_1d(np.asarray(y, object), warn=True), x.shape[0], "row"
        )
        check_classification_targets(y)
        self.classes_, y = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("A model needs two values, and the labels have one class.")
        rng = check_random_state(self.random_state)
        order, seed = rng.permutation(len(y)), rng.randint(2**31)
        self.held_out_ = np.full((x.shape[0], len(self.classes_)), np.nan)
        x, y, calibration_split = (
            sparse.csr_array(x)[labelled[order]],
            y[order],
            np.arange(len(y)) % (2 * FOLDS),
        )
        block_names = np.array(["all"] * x.shape[1] if blocks is None else blocks)
        with threadpool_limits(1):
            self.model_, scores = cross_validate(
                y,
                calibration_split,
                lambda rows, labels: fit_blend(x[rows], labels, block_names, seed),
                lambda model, rows: blend_scores(model, x[rows]),
            )
        probabilities, self.calibration_ = cross_calibrate(
            scores, y, calibration_split, first_weights(len(y))
        )
        self.held_out_[labelled[order]] = probabilities
        return self

    def predict_proba(self, x: Any) -> np.ndarray:
        """Return the calibrated (customer, class) probabilities."""
        check_is_fitted(self)
        x = validate_data(self, x, accept_sparse="csr", dtype=np.float32, reset=False)
        return calibrated(blend_scores(self.model_, sparse.csr_array(x)), self.calibration_)

    def predict(self, x: Any) -> np.ndarray:
        """Return each customer's likeliest class."""
        best = self.predict_proba(x).argmax(axis=1)
        return self.classes_[best]
