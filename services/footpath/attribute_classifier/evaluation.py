"""Measuring how far an attribute's model can be trusted, for the report.

`values` names the attribute's classes, and y holds each labelled customer's position in it.
`chances` holds (customer, class) probabilities from models that did not see that customer's label.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.stats import norm, rankdata

from footpath.attribute_classifier.sensors import precision_recall_f
from footpath.shared.domain.labels import SMALLEST_GROUP

_CONFIDENCE = 0.99
_CALIBRATION_BINS = 10
_MAX_TELLING_PLACES = 8


def auc_with_error(truth: np.ndarray, chances: np.ndarray) -> tuple[float, float]:
    """Return the mean one-against-the-rest AUC, and its standard error.

    `truth` is (customer, class), as booleans. The variance is DeLong's, doubled: in
    cross-validation any two customers each help to train the model that scores the other, so their
    noise counts twice.
    """
    aucs, influence = [], np.zeros(len(truth))
    for positive, score in zip(truth.T, chances.T, strict=True):
        if positive.any() and not positive.all():
            rank = rankdata(score)
            positive_placements = (rank[positive] - rankdata(score[positive])) / (~positive).sum()
            negative_placements = (
                1 - (rank[~positive] - rankdata(score[~positive])) / positive.sum()
            )
            aucs.append(positive_placements.mean())
            influence[positive] += (positive_placements - aucs[-1]) / positive.sum()
            influence[~positive] += (negative_placements - aucs[-1]) / (~positive).sum()
    if not aucs:
        return 0.5, 0.5
    return float(np.mean(aucs)), float(np.sqrt(2 * influence @ influence) / len(aucs))


def evaluate(y: np.ndarray, chances: np.ndarray, values: list[str]) -> dict[str, Any]:
    """Return the report's figures: AUC, accuracy, confusion matrix, calibration and coverage.

    Rows of NaN, whose fold was not run, are left out. Each end of `auc_interval` is a one-sided 99%
    bound. Coverage is the share of customers whose likeliest value passes a confidence threshold.
    """
    scored = ~np.isnan(chances[:, 0])
    y, chances, onehot = y[scored], chances[scored], np.eye(len(values), dtype=bool)
    best, confidence = chances.argmax(axis=1), chances.max(axis=1)
    truth, correct = onehot[y], best == y
    auc, error = auc_with_error(truth, chances)
    margin = norm.ppf(_CONFIDENCE) * error
    by_value = precision_recall_f(truth, onehot[best]).T.round(4).tolist()
    bins = np.minimum(chances * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int).ravel()
    count, predicted, observed = (
        np.bincount(bins, weights, _CALIBRATION_BINS)
        for weights in (None, chances.ravel(), truth.ravel())
    )
    confident = {
        threshold: confidence > threshold for threshold in (0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
    }
    return {
        "auc": round(auc, 4),
        "auc_interval": [round(max(auc - margin, 0), 4), round(min(auc + margin, 1), 4)],
        "accuracy": round(correct.mean(), 4),
        "baseline_accuracy": round(truth.mean(axis=0).max(), 4),
        "held_out": len(y),
        "by_value": {
            value: dict(zip(("precision", "recall", "f"), row, strict=True))
            for value, row in zip(values, by_value, strict=True)
        },
        "confusion": (truth.T.astype(int) @ onehot[best]).tolist(),
        "calibration_error": round(abs(predicted - observed).sum() / count.sum(), 4),
        "calibration": [
            {
                "said": round(predicted_sum / size, 4),
                "observed": round(observed_sum / size, 4),
                "count": int(size),
            }
            for size, predicted_sum, observed_sum in zip(count, predicted, observed, strict=True)
            if size
        ],
        "coverage": [
            {
                "min_confidence": threshold,
                "coverage": round(kept.mean(), 4),
                "precision": round(correct[kept].mean(), 4),
            }
            for threshold, kept in confident.items()
            if kept.any()
        ],
    }


def telling_places(
    counts: sparse.csr_array, y: np.ndarray, values: list[str], names: list[str]
) -> list[dict[str, Any]]:
    """Return the places whose labelled visitors differ most significantly from the overall mix.

    `counts` is the (customer, place) number of stays, and `names` names the places. A value is
    listed if its count at a place is over three binomial standard deviations above that expected,
    and if it reveals no group smaller than SMALLEST_GROUP.
    """
    truth = np.eye(len(values))[y]
    customers, overall_share = counts.sign().T @ truth, truth.mean(axis=0)
    total = customers.sum(axis=1, keepdims=True)
    variance = np.maximum(total, 1) * overall_share * (1 - overall_share)
    z_score = (customers - total * overall_share) / np.sqrt(variance)
    others = total - customers
    z_score[(customers < SMALLEST_GROUP) | ((others > 0) & (others < SMALLEST_GROUP))] = 0
    order = np.argsort(-z_score.max(axis=1), kind="stable")[:_MAX_TELLING_PLACES]
    return [
        {
            "place": names[place],
            "value": values[value],
            "share": round(customers[place, value] / total[place, 0], 3),
            "usual_share": round(overall_share[value], 3),
        }
        for place, value in zip(order, z_score.argmax(axis=1)[order], strict=True)
        if z_score[place, value] > 3
    ]
