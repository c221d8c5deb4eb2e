"""People as documents and sensors as their words. Counts are (person, sensor).

Matsuo, Okazaki, Nakamura, Nishimura, Hasida and Nakashima, "User Modeling based on Location
History", IPSJ Journal 47, 2006.
"""

from collections.abc import Callable
from typing import Any, get_args

import numpy as np
from scipy import linalg, sparse

from footpath.attribute_classifier.columns import most_filled
from footpath.shared.errors import InputError
from footpath.shared.schemas.settings import SensorRanking, Weighting

# From counts and (person, value) truth, held-out answers of the same shape as the truth.
Answerer = Callable[[sparse.csr_array, np.ndarray], np.ndarray]
_KEPT = 0.95
_QUICK_COLUMNS = 300


def as_counts(counts: Any) -> sparse.csr_array:
    matrix = sparse.csr_array(
        counts if sparse.issparse(counts) else np.asarray(counts), dtype=float, copy=True
    )
    if matrix.ndim != 2 or not np.isfinite(matrix.data).all() or (matrix.data < 0).any():
        raise InputError("Counts must be a (person, sensor) table of finite numbers from 0.")
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def inverse_frequency(counts: sparse.csr_array) -> np.ndarray:
    """log(people / people seen at the sensor), and 0 for a sensor that saw nobody."""
    seen = np.bincount(counts.indices, minlength=counts.shape[1])
    return np.log(max(counts.shape[0], 1) / np.maximum(seen, 1)) * (seen > 0)


def _check(option: str, given: str, choices: Any) -> None:
    if given not in get_args(choices):
        raise InputError(f"{option} must be one of {', '.join(get_args(choices))}, not {given!r}.")


def weigh(
    counts: Any, weighting: Weighting = "tfidf-norm", idf: np.ndarray | None = None
) -> sparse.csr_array:
    """freq, binary, idf or tfidf. With -norm, each is divided by the person's sum."""
    _check("weighting", weighting, Weighting)
    matrix, kind = as_counts(counts), weighting.removesuffix("-norm")
    if kind in ("binary", "idf"):
        matrix.data[:] = 1
    if kind in ("idf", "tfidf"):
        matrix.data *= (inverse_frequency(matrix) if idf is None else idf)[matrix.indices]
    if kind != weighting:
        matrix.data /= np.repeat(np.maximum(matrix.sum(axis=1), 1e-300), np.diff(matrix.indptr))
    return matrix


def sensor_scores(counts: Any, method: SensorRanking = "wfreq") -> np.ndarray:
    """Each sensor's importance, summed over people."""
    _check("method", method, SensorRanking)
    if method != "wfreq":
        weighting: Any = method.replace("user-freq", "binary")
        return weigh(counts, weighting).sum(axis=0)
    matrix = as_counts(counts)
    return np.log(matrix.shape[1] / np.maximum(np.diff(matrix.indptr), 1)) @ matrix


def rank_sensors(counts: Any, method: SensorRanking = "wfreq") -> np.ndarray:
    """The sensors' positions, the most important first.

    method: wfreq; or freq, user-freq or tfidf, each also with -norm.
    """
    return np.argsort(-sensor_scores(counts, method), kind="stable")


def precision_recall_f(truth: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """(3, value), from two (person, value) tables of booleans."""
    hits, said, real = (table.sum(axis=0) for table in (truth & answers, answers, truth))
    return np.stack([hits, hits, 2 * hits]) / np.maximum([said, real, said + real], 1)


def quick_answers(counts: sparse.csr_array, truth: np.ndarray) -> np.ndarray:
    """Exact leave-one-out ridge regression, saying yes as often as each value occurs."""
    x = counts[:, most_filled(counts, _QUICK_COLUMNS)].log1p().toarray()
    # With an intercept, people whom no sensor saw would be ranked against their own label.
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
    answer: Answerer = quick_answers,
    seed: int = 0,
) -> dict[str, Any]:
    """The mean F over values against the number of `sensors` switched on.

    `best_first` follows `order`, and `random` a shuffle. `enough` sensors keep 95% of the score.
    """
    matrix, truth = as_counts(counts), np.equal.outer(np.asarray(y), np.unique(y))
    order, total = rank_sensors(matrix, method), matrix.shape[1]
    sizes = np.unique(
        np.r_[np.geomspace(1, total, 7), np.linspace(1, total, 6)].round().astype(int)
    )

    def curve(sensors: np.ndarray) -> list[float]:
        answers = (answer(matrix[:, np.sort(sensors[:size])], truth) for size in sizes)
        return [round(float(precision_recall_f(truth, found)[2].mean()), 4) for found in answers]

    best_first = curve(order)
    short = np.flatnonzero(np.array(best_first) < _KEPT * best_first[-1])
    return {
        "order": order.tolist(),
        "sensors": sizes.tolist(),
        "best_first": best_first,
        "random": curve(np.random.default_rng(seed).permutation(total)),
        "enough": int(sizes[short[-1] + 1 if len(short) else 0]),
    }
