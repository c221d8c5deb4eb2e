"""Weighting counts by sensor, ranking sensors, and finding how few of them are enough.

As in text retrieval, a visitor is treated as a document and sensors as its words. `counts` is
(visitor, sensor): how often each saw each. `truth` is (visitor, value), and is True where the
visitor has that value of the attribute. F is the harmonic mean of precision and recall.

The source is Matsuo, Okazaki, Nakamura, Nishimura, Hasida and Nakashima, "User Modeling based on
Location History", IPSJ Journal 47, 2006.
"""

from collections.abc import Callable
from typing import Any, get_args

import numpy as np
from scipy import linalg, sparse
from sklearn.utils import check_array

from footpath.attribute_classifier.columns import most_filled
from footpath.shared.domain.blank_labels import labelled_rows
from footpath.shared.errors import InputError
from footpath.shared.schemas.settings import SensorRanking, Weighting

# A predictor takes counts and truth, and returns held-out predictions shaped like the truth.
Predictor = Callable[[sparse.csr_array, np.ndarray], np.ndarray]
_ENOUGH_SHARE_OF_F = 0.95
_MAX_RIDGE_COLUMNS = 300


def as_counts(counts: Any) -> sparse.csr_array:
    """Check dense or sparse counts, and return a sparse copy with no stored zeros."""
    if not sparse.issparse(counts):
        counts = check_array(
            counts,
            ensure_all_finite=False,
            ensure_2d=False,
            ensure_min_samples=0,
            ensure_min_features=0,
        )
    matrix = sparse.csr_array(counts, dtype=float, copy=True)
    if matrix.ndim != 2 or not np.isfinite(matrix.data).all() or (matrix.data < 0).any():
        raise InputError("Counts must be a (visitor, sensor) table of finite numbers from 0.")
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def labelled_counts(counts: Any, y: Any) -> tuple[sparse.csr_array, np.ndarray, np.ndarray]:
    """Return the labelled visitors' counts, the values that they have, and their `truth`."""
    matrix = as_counts(counts)
    rows, labels = labelled_rows(y, matrix.shape[0], "visitor")
    values = np.unique(labels)
    return matrix[rows], values, np.equal.outer(labels, values)


def inverse_frequency(counts: sparse.csr_array) -> np.ndarray:
    """Return each sensor's IDF: log(visitors / visitors it saw), or 0 if it saw nobody."""
    seen = np.bincount(counts.indices, minlength=counts.shape[1])
    return np.log(max(counts.shape[0], 1) / np.maximum(seen, 1)) * (seen > 0)


def _check_choice(option: str, given: str, choices: Any) -> None:
    """Raise InputError unless `given` is one of the values of the Literal type `choices`."""
    if not isinstance(given, str) or given not in get_args(choices):
        raise InputError(f"{option} must be one of {', '.join(get_args(choices))}, not {given!r}.")


def weigh(
    counts: Any, weighting: Weighting = "tfidf-norm", idf: np.ndarray | None = None
) -> sparse.csr_array:
    """Return the counts under one of the paper's eight weightings.

    "freq" is the count, "binary" is 1 for any count, and "tfidf" and "idf" are those two times the
    sensor's inverse document frequency. With "-norm", each visitor's row is divided by its sum.
    Pass the training data's `idf` when weighting new visitors.
    """
    _check_choice("weighting", weighting, Weighting)
    matrix, kind = as_counts(counts), weighting.removesuffix("-norm")
    if kind in ("binary", "idf"):
        matrix.data[:] = 1
    if kind in ("idf", "tfidf"):
        matrix.data *= (inverse_frequency(matrix) if idf is None else idf)[matrix.indices]
    if kind != weighting:
        matrix.data /= np.repeat(np.maximum(matrix.sum(axis=1), 1e-300), np.diff(matrix.indptr))
    return matrix


def sensor_scores(counts: Any, method: SensorRanking = "wfreq") -> np.ndarray:
    """Return each sensor's importance: its weighted counts, summed over visitors.

    "user-freq" counts each visitor once. "wfreq" multiplies a visitor's counts by log(sensors /
    sensors that saw them). The other methods are the weightings of `weigh`.
    """
    _check_choice("method", method, SensorRanking)
    if method != "wfreq":
        weighting: Any = method.replace("user-freq", "binary")
        return weigh(counts, weighting).sum(axis=0)
    matrix = as_counts(counts)
    return np.log(matrix.shape[1] / np.maximum(np.diff(matrix.indptr), 1)) @ matrix


def rank_sensors(counts: Any, method: SensorRanking = "wfreq") -> np.ndarray:
    """Return the sensors' positions, the most important first.

    `method` is "wfreq", or one of "freq", "user-freq" and "tfidf", with or without "-norm".
    """
    return np.argsort(-sensor_scores(counts, method), kind="stable")


def precision_recall_f(truth: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """Return (3, value): precision, recall and F, from two (visitor, value) boolean tables."""
    true_positives, predicted, actual = (
        table.sum(axis=0) for table in (truth & predictions, predictions, truth)
    )
    return np.stack([true_positives, true_positives, 2 * true_positives]) / np.maximum(
        [predicted, actual, predicted + actual], 1
    )


def quick_predictions(counts: sparse.csr_array, truth: np.ndarray) -> np.ndarray:
    """Return (visitor, value) boolean predictions by exact leave-one-out ridge regression.

    Each value is predicted for as many visitors as truly have it: those with the highest scores.
    """
    x = counts[:, most_filled(counts, _MAX_RIDGE_COLUMNS)].log1p().toarray()
    # With an intercept, visitors whom no sensor saw would be ranked against their own label.
    shares = truth.mean(axis=0)
    solved = linalg.solve(x.T @ x + 20 * np.eye(x.shape[1]), x.T, assume_a="pos")
    leverage = np.einsum("ij,ji->i", x, solved)[:, None]
    scores = (x @ (solved @ (truth - shares)) - leverage * (truth - shares)) / (1 - leverage)
    ranks = np.argsort(np.argsort(-scores.round(3), axis=0, kind="stable"), axis=0)
    return ranks < truth.sum(axis=0)


def sensor_curve(
    counts: Any,
    y: Any,
    method: SensorRanking = "wfreq",
    predict: Predictor = quick_predictions,
    seed: int = 0,
) -> dict[str, Any]:
    """Return the mean F over the values of y as more and more sensors are used.

    `predict` makes the held-out predictions. In the result, "order" is the sensors' ranking and
    "sensors" lists the numbers of them tried. "best_first" has F for each number when they are
    taken in that order, and "random" when they are shuffled. "enough" is the least number from
    which F stays at 95% or more of its value with all sensors.
    """
    matrix, _, truth = labelled_counts(counts, y)
    order, total = rank_sensors(matrix, method), matrix.shape[1]
    sizes = np.unique(
        np.r_[np.geomspace(1, total, 7), np.linspace(1, total, 6)].round().astype(int)
    )

    def curve(sensors: np.ndarray) -> list[float]:
        predictions = (predict(matrix[:, np.sort(sensors[:size])], truth) for size in sizes)
        return [
            round(float(precision_recall_f(truth, found)[2].mean()), 4) for found in predictions
        ]

    best_first = curve(order)
    too_low = np.flatnonzero(np.array(best_first) < _ENOUGH_SHARE_OF_F * best_first[-1])
    return {
        "order": order.tolist(),
        "sensors": sizes.tolist(),
        "best_first": best_first,
        "random": curve(np.random.default_rng(seed).permutation(total)),
        "enough": int(sizes[too_low[-1] + 1 if len(too_low) else 0]),
    }
