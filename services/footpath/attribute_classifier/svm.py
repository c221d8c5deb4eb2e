"""The published classifier of Matsuo and others: an RBF SVM for each value against the rest."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_is_fitted

from footpath.attribute_classifier.linear import Model
from footpath.attribute_classifier.sensors import (
    as_counts,
    inverse_frequency,
    precision_recall_f,
    weigh,
)
from footpath.shared.errors import InputError
from footpath.shared.schemas.settings import Weighting

MAX_PEOPLE = 5000
_EXACT_PEOPLE, _FOLDS = 200, 10


def fit_svm(counts: sparse.csr_array, truth: np.ndarray, weighting: Weighting) -> Model:
    """`truth` is (person, value). The kernel's width is scikit-learn's "scale"."""
    counts, truth = counts[:MAX_PEOPLE], truth[:MAX_PEOPLE]
    idf = inverse_frequency(counts)
    x = weigh(counts, weighting, idf).toarray().astype(np.float32)
    gamma = 1 / (x.shape[1] * float(x.var()) or 1)
    kernel = rbf_kernel(x, gamma=gamma).astype(float)
    weights, intercepts = np.zeros(truth.shape), np.where(truth.all(axis=0), 1.0, -1.0)
    for k in np.flatnonzero(truth.any(axis=0) & ~truth.all(axis=0)):
        machine = SVC(kernel="precomputed").fit(kernel, truth[:, k])
        weights[machine.support_, k], intercepts[k] = machine.dual_coef_[0], machine.intercept_[0]
    used = weights.any(axis=1) | (np.arange(len(x)) == 0)
    return {
        "idf": idf,
        "gamma": np.array(gamma),
        "vectors": x[used],
        "weights": weights[used],
        "intercepts": intercepts,
    }


def svm_scores(model: Model, counts: sparse.csr_array, weighting: Weighting) -> np.ndarray:
    x, gamma = weigh(counts, weighting, model["idf"]), float(model["gamma"])
    kernels = (
        rbf_kernel(x[rows].toarray(), model["vectors"], gamma)
        for rows in gen_batches(x.shape[0], 2000)
    )
    return np.vstack([kernel @ model["weights"] for kernel in kernels]) + model["intercepts"]


def svm_answers(
    counts: sparse.csr_array, truth: np.ndarray, weighting: Weighting = "tfidf-norm"
) -> np.ndarray:
    """Held-out answers: leave-one-out for up to 200 people, and ten folds for more."""
    fold = np.arange(len(truth)) % (len(truth) if len(truth) <= _EXACT_PEOPLE else _FOLDS)
    answers = np.zeros_like(truth)
    for out in (fold == k for k in range(fold.max() + 1)):
        answers[out] = (
            svm_scores(fit_svm(counts[~out], truth[~out], weighting), counts[out], weighting) > 0
        )
    return answers


def leave_one_out(
    counts: Any, y: Any, weighting: Weighting = "tfidf-norm"
) -> dict[Any, dict[str, float]]:
    """For each value: precision, recall and f, beside `baseline_f` of always answering yes."""
    values = np.unique(y)
    truth = np.equal.outer(np.asarray(y), values)
    found = precision_recall_f(truth, svm_answers(as_counts(counts), truth, weighting))
    figures = (
        np.vstack([found, precision_recall_f(truth, np.ones_like(truth))[2]]).T.round(4).tolist()
    )
    names = ("precision", "recall", "f", "baseline_f")
    return {
        v: dict(zip(names, row, strict=True))
        for v, row in zip(values.tolist(), figures, strict=True)
    }


class SensorSVM(ClassifierMixin, BaseEstimator):
    """Takes (person, sensor) counts, and learns from the first 5,000 people."""

    def __init__(self, weighting: Weighting = "tfidf-norm") -> None:
        self.weighting = weighting

    def fit(self, counts: Any, y: Any) -> Self:
        matrix, self.classes_ = as_counts(counts), np.unique(y)
        if matrix.shape[0] != len(y) or len(self.classes_) < 2:
            raise InputError("Fitting needs a label for each person, and at least two values.")
        self.n_features_in_ = matrix.shape[1]
        self.model_ = fit_svm(matrix, np.equal.outer(np.asarray(y), self.classes_), self.weighting)
        return self

    def decision_function(self, counts: Any) -> np.ndarray:
        """(person, value) or, with two values, the second's margin alone."""
        check_is_fitted(self)
        scores = svm_scores(self.model_, as_counts(counts), self.weighting)
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def predict(self, counts: Any) -> np.ndarray:
        scores = self.decision_function(counts)
        return self.classes_[
            scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(int)
        ]
