"""How far to trust an attribute's model, from its held-out probabilities."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.stats import norm, rankdata

from footpath.attribute_classifier.sensors import precision_recall_f
from footpath.shared.domain.labels import SMALLEST_GROUP

_CONFIDENCE = 0.99
_BINS = 10
_TELLING_PLACES = 8


def auc_with_error(truth: np.ndarray, chances: np.ndarray) -> tuple[float, float]:
    """The mean one-against-the-rest AUC, and its standard error.

    DeLong's variance, doubled: in cross-validation two people each help to score the other, so
    their luck counts twice.
    """
    aucs, influence = [], np.zeros(len(truth))
    for yes, score in zip(truth.T, chances.T, strict=True):
        if yes.any() and not yes.all():
            rank = rankdata(score)
            beats = (rank[yes] - rankdata(score[yes])) / (~yes).sum()
            beaten = 1 - (rank[~yes] - rankdata(score[~yes])) / yes.sum()
            aucs.append(beats.mean())
            influence[yes] += (beats - aucs[-1]) / yes.sum()
            influence[~yes] += (beaten - aucs[-1]) / (~yes).sum()
    if not aucs:
        return 0.5, 0.5
    return float(np.mean(aucs)), float(np.sqrt(2 * influence @ influence) / len(aucs))


def evaluate(y: np.ndarray, chances: np.ndarray, values: list[str]) -> dict[str, Any]:
    scored = ~np.isnan(chances[:, 0])
    y, chances, onehot = y[scored], chances[scored], np.eye(len(values), dtype=bool)
    best, confidence = chances.argmax(axis=1), chances.max(axis=1)
    truth, right = onehot[y], best == y
    auc, error = auc_with_error(truth, chances)
    margin = norm.ppf(_CONFIDENCE) * error
    by_value = precision_recall_f(truth, onehot[best]).T.round(4).tolist()
    bins = np.minimum(chances * _BINS, _BINS - 1).astype(int).ravel()
    count, said, seen = (
        np.bincount(bins, w, _BINS) for w in (None, chances.ravel(), truth.ravel())
    )
    named = {least: confidence > least for least in (0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)}
    return {
        "auc": round(auc, 4),
        "auc_interval": [round(max(auc - margin, 0), 4), round(min(auc + margin, 1), 4)],
        "accuracy": round(right.mean(), 4),
        "baseline_accuracy": round(truth.mean(axis=0).max(), 4),
        "held_out": len(y),
        "by_value": {
            value: dict(zip(("precision", "recall", "f"), row, strict=True))
            for value, row in zip(values, by_value, strict=True)
        },
        "confusion": (truth.T.astype(int) @ onehot[best]).tolist(),
        "calibration_error": round(abs(said - seen).sum() / count.sum(), 4),
        "calibration": [
            {"said": round(a / n, 4), "observed": round(b / n, 4), "count": int(n)}
            for n, a, b in zip(count, said, seen, strict=True)
            if n
        ],
        "coverage": [
            {
                "min_confidence": least,
                "coverage": round(kept.mean(), 4),
                "precision": round(right[kept].mean(), 4),
            }
            for least, kept in named.items()
            if kept.any()
        ],
    }


def telling_places(
    counts: sparse.csr_array, y: np.ndarray, values: list[str], names: list[str]
) -> list[dict[str, Any]]:
    """The places whose labelled visitors depart most surely from the overall mix."""
    truth = np.eye(len(values))[y]
    people, usual = counts.sign().T @ truth, truth.mean(axis=0)
    total = people.sum(axis=1, keepdims=True)
    surprise = (people - total * usual) / np.sqrt(np.maximum(total, 1) * usual * (1 - usual))
    surprise[(people < SMALLEST_GROUP) | ((total > people) & (total - people < SMALLEST_GROUP))] = 0
    order = np.argsort(-surprise.max(axis=1), kind="stable")[:_TELLING_PLACES]
    return [
        {
            "place": names[p],
            "value": values[k],
            "share": round(people[p, k] / total[p, 0], 3),
            "usual_share": round(usual[k], 3),
        }
        for p, k in zip(order, surprise.argmax(axis=1)[order], strict=True)
        if surprise[p, k] > 3
    ]
