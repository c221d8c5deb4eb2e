"""Fitting and judging one attribute's model, by whichever method the venue chose."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from footpath.attribute_classifier.blend import blend_scores, first_weights, fit_blend
from footpath.attribute_classifier.calibration import class_shares, cross_calibrate
from footpath.attribute_classifier.evaluation import evaluate, telling_places
from footpath.attribute_classifier.linear import Model
from footpath.attribute_classifier.sensors import quick_answers, sensor_curve
from footpath.attribute_classifier.svm import fit_svm, leave_one_out, svm_answers, svm_scores
from footpath.shared.labels import Labels, cross_validate
from footpath.shared.messages import AnalysisSpec

NO_BETTER = "the model does not beat guessing"
_SVM_CURVE_PEOPLE, _CURVE_PEOPLE = 600, 4000
# The first guess at what a method's scores are worth in log-odds.
_SCALES = {"svm": 0.6, "paths": 1.0, "medoids": 0.5, "crisp": 0.1, "fuzzy-knn": 0.25}


@dataclass
class Evidence:
    """Rows of visitors: the default model's features, and their stays at each place."""

    features: sparse.csr_array
    blocks: np.ndarray
    counts: sparse.csr_array

    def scores(self, method: str, model: Model, rows: np.ndarray, spec: AnalysisSpec) -> np.ndarray:
        if method == "svm":
            return svm_scores(model, self.counts[rows], spec.settings.model.weighting)[:, :, None]
        return blend_scores(model, self.features[rows])


def train(
    labels: Labels,
    evidence: Evidence,
    method: str,
    path_scores: np.ndarray | None,
    spec: AnalysisSpec,
) -> tuple[Model, dict[str, Any]]:
    """The model and its scores. A path method was already cross-validated, as `path_scores`."""

    def fit(rows: np.ndarray, y: np.ndarray) -> Model:
        if method == "svm":
            truth = np.eye(y.max() + 1, dtype=bool)[y]
            return fit_svm(evidence.counts[labels.rows[rows]], truth, spec.settings.model.weighting)
        return fit_blend(
            evidence.features[labels.rows[rows]], y, evidence.blocks, spec.settings.seed
        )

    def score(model: Model, rows: np.ndarray) -> np.ndarray:
        return evidence.scores(method, model, labels.rows[rows], spec)

    model, scores = (
        cross_validate(labels.y, labels.half, fit, score)
        if path_scores is None
        else ({}, path_scores)
    )
    guess = first_weights(len(labels.y)) if method == "default" else np.array([_SCALES[method]])
    chances, calibration = cross_calibrate(scores, labels.y, labels.half, guess)
    facts = evaluate(labels.y, chances, labels.values)
    facts["reason"] = None if facts["auc_interval"][0] > 0.5 else NO_BETTER
    shares = class_shares(labels.y, len(labels.values))
    return {**model, "calibration": calibration, "shares": shares}, facts


def explain(labels: Labels, evidence: Evidence, spec: AnalysisSpec) -> dict[str, Any]:
    """Which places tell most, and how few would do."""
    counts, options, names = evidence.counts[labels.rows], spec.settings.model, spec.places.names
    found: dict[str, Any] = {
        "telling_places": telling_places(counts, labels.y, labels.values, names)
    }
    some = slice(_SVM_CURVE_PEOPLE if options.method == "svm" else _CURVE_PEOPLE)
    counts, y = counts[some], np.array(labels.values)[labels.y[some]]
    answer: Any = quick_answers
    if options.method == "svm":
        answer = partial(svm_answers, weighting=options.weighting)
        found["leave_one_out"] = leave_one_out(counts, y, options.weighting)
    curve = sensor_curve(counts, y, options.sensor_ranking, answer, spec.settings.seed)
    best = [spec.places.items[place] for place in curve.pop("order")[: curve["enough"]]]
    sensors, total = (sum(len(p.sensors) for p in chosen) for chosen in (best, spec.places.items))
    curve["places"] = [place.name for place in best]
    curve["answer"] = f"These {sensors:,} sensors, of {total:,}, keep 95% of the score."
    return {**found, "sensor_curve": curve}
