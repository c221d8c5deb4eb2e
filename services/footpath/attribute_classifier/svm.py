"""The published classifier: an SVM with an RBF kernel for each value against the rest.

`counts` is (visitor, sensor), and `weighting` says how they are scaled, such as by TF-IDF. y holds
each visitor's value of the attribute, and `truth` is the same as (visitor, value) booleans.

The source is Matsuo, Okazaki, Nakamura, Nishimura, Hasida and Nakashima, "User Modeling based on
Location History", IPSJ Journal 47, 2006.
"""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_is_fitted, validate_data

from footpath.attribute_classifier.linear import Model
from footpath.attribute_classifier.sensors import (
    as_counts,
    inverse_frequency,
    labelled_counts,
    precision_recall_f,
    weigh,
)
from footpath.shared.errors import InputError
from footpath.shared.schemas.settings import Weighting

MAX_VISITORS = 5000
_MAX_LEAVE_ONE_OUT, _FOLDS = 200, 10


def fit_svm(counts: sparse.csr_array, truth: np.ndarray, weighting: Weighting) -> Model:
    """Fit the SVMs to the first 5,000 visitors, and return them as a dict of arrays.

    "vectors" is (support vector, sensor) and "weights" is (support vector, value). The kernel's
    "gamma" follows scikit-learn's "scale" rule.
    """
    counts, truth = counts[:MAX_VISITORS], truth[:MAX_VISITORS]
    idf = inverse_frequency(counts)
    x = weigh(counts, weighting, idf).toarray().astype(np.float32)
    gamma = 1 / (x.shape[1] * float(x.var()) or 1)
    kernel = rbf_kernel(x, gamma=gamma).astype(float)
    weights, intercepts = np.zeros(truth.shape), np.where(truth.all(axis=0), 1.0, -1.0)
    for k in np.flatnonzero(truth.any(axis=0) & ~truth.all(axis=0)):
        svc = SVC(kernel="precomputed").fit(kernel, truth[:, k])
        weights[svc.support_, k], intercepts[k] = svc.dual_coef_[0], svc.intercept_[0]
    is_support = weights.any(axis=1) | (np.arange(len(x)) == 0)
    return {
        "idf": idf,
        "gamma": np.array(gamma),
        "vectors": x[is_support],
        "weights": weights[is_support],
        "intercepts": intercepts,
    }


def svm_scores(model: Model, counts: sparse.csr_array, weighting: Weighting) -> np.ndarray:
    """Return the (visitor, value) margins. A positive one predicts the value."""
    x, gamma = weigh(counts, weighting, model["idf"]), float(model["gamma"])
    kernels = (
        rbf_kernel(x[rows].toarray(), model["vectors"], gamma)
        for rows in gen_batches(x.shape[0], 2000)
    )
    return np.vstack([kernel @ model["weights"] for kernel in kernels]) + model["intercepts"]


def svm_predictions(
    counts: sparse.csr_array, truth: np.ndarray, weighting: Weighting = "tfidf-norm"
) -> np.ndarray:
    """Return held-out (visitor, value) boolean predictions.

    They come from leave-one-out for up to 200 visitors, and from ten folds for more.
    """
    fold = np.arange(len(truth)) % (len(truth) if len(truth) <= _MAX_LEAVE_ONE_OUT else _FOLDS)
    predictions = np.zeros_like(truth)
    for held_out in (fold == k for k in range(fold.max() + 1)):
        predictions[held_out] = (
            svm_scores(
                fit_svm(counts[~held_out], truth[~held_out], weighting), counts[held_out], weighting
            )
            > 0
        )
    return predictions


def leave_one_out(
    counts: Any, y: Any, weighting: Weighting = "tfidf-norm"
) -> dict[Any, dict[str, float]]:
    """Return each value's held-out "precision", "recall" and "f" (their harmonic mean).

    "baseline_f" is the F of predicting that value for everyone. With over 200 visitors, ten folds
    stand in for leave-one-out.
    """
    matrix, values, truth = labelled_counts(counts, y)
    found = precision_recall_f(truth, svm_predictions(matrix, truth, weighting))
    figures = (
        np.vstack([found, precision_recall_f(truth, np.ones_like(truth))[2]]).T.round(4).tolist()
    )
    names = ("precision", "recall", "f", "baseline_f")
    return {
        value: dict(zip(names, row, strict=True))
        for value, row in zip(values.tolist(), figures, strict=True)
    }


class SensorSVM(ClassifierMixin, BaseEstimator):
    """The published classifier as a scikit-learn estimator of (visitor, sensor) counts."""

    def __init__(self, weighting: Weighting = "tfidf-norm") -> None:
        self.weighting = weighting

    def fit(self, counts: Any, y: Any) -> Self:
        """Learn from the first 5,000 visitors, since the kernel matrix grows with the square."""
        validate_data(self, counts, skip_check_array=True)
        matrix, self.classes_, truth = labelled_counts(counts, y)
        if len(self.classes_) < 2:
            raise InputError("Fitting needs a label for each visitor, and at least two values.")
        self.model_ = fit_svm(matrix, truth, self.weighting)
        return self

    def decision_function(self, counts: Any) -> np.ndarray:
        """Return (visitor, value) margins or, with two values, the second value's alone."""
        check_is_fitted(self)
        validate_data(self, counts, skip_check_array=True, reset=False)
        scores = svm_scores(self.model_, as_counts(counts), self.weighting)
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def predict(self, counts: Any) -> np.ndarray:
        """Return the value with the largest margin for each visitor."""
        scores = self.decision_function(counts)
        return self.classes_[
            scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(int)
        ]
