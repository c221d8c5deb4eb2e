"""Fitting and judging each attribute's model, by whichever method the venue chose."""

import threading
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, get_args

import numpy as np
from scipy import sparse

from footpath.attribute_classifier.blend import blend_scores, first_weights, fit_blend
from footpath.attribute_classifier.calibration import class_shares, cross_calibrate
from footpath.attribute_classifier.evaluation import evaluate, telling_places
from footpath.attribute_classifier.features import Space, Visitors, fit_space, stays_by_place
from footpath.attribute_classifier.linear import Model
from footpath.attribute_classifier.sensors import quick_predictions, sensor_curve
from footpath.attribute_classifier.svm import fit_svm, leave_one_out, svm_predictions, svm_scores
from footpath.shared.domain.labels import Labels, cross_validate, labels_of
from footpath.shared.domain.stays import attribute_id, attribute_names
from footpath.shared.schemas.report import AttributeReport, MethodScores
from footpath.shared.schemas.settings import ModelMethod
from footpath.shared.schemas.tasks import AnalysisSpec
from footpath.shared.tasks.samples import Sample
from footpath.shared.threads import map_threads, thread_count

NO_BETTER = "the model does not beat guessing"
_SVM_CURVE_PEOPLE, _CURVE_PEOPLE = 600, 4000
# The first guess at what a method's scores are worth in log-odds.
_SCALES = {"svm": 0.6, "paths": 1.0, "medoids": 0.5, "crisp": 0.1, "fuzzy-knn": 0.25}


@dataclass
class Evidence:
    """What the methods learn from, a row for each visitor: features, and stays at each place."""

    features: sparse.csr_array
    space: Space
    counts: sparse.csr_array

    @classmethod
    def learn(cls, sample: Sample, spec: AnalysisSpec) -> Evidence:
        visitors = Visitors.of(sample)
        space, x = fit_space(visitors, spec.places, spec.settings.zone)
        return cls(x, space, stays_by_place(visitors, spec.places))

    def scores(self, method: str, model: Model, rows: np.ndarray, spec: AnalysisSpec) -> np.ndarray:
        if method == "svm":
            return svm_scores(model, self.counts[rows], spec.settings.model.weighting)[:, :, None]
        return blend_scores(model, self.features[rows])


def train_attributes(
    sample: Sample, path_scores: dict[str, Any], spec: AnalysisSpec
) -> tuple[dict[str, Any], dict[str, AttributeReport]]:
    """Return the arrays to store, and a report for each attribute.

    `path_scores` has the path service's held-out scores, by method and by attribute id.
    """
    method, labels = spec.settings.model.method, _labels(sample, spec)
    reports = {name: _unscored(own, method) for name, own in labels.items()}
    wanted = [name for name in labels if not labels[name].reason]
    if not wanted:
        return {}, reports
    evidence = Evidence.learn(sample, spec)
    # Attributes overlap, so that no core idles, but only one model for each core is in memory.
    turns = threading.Semaphore(thread_count())

    def train(name: str) -> tuple[str, Model]:
        given = path_scores.get(method, {}).get(attribute_id(name))
        model, scores = _train(labels[name], evidence, method, given, spec, turns)
        if method == "svm" or not scores["reason"]:
            scores |= _explain(labels[name], evidence, spec)
        reports[name] = AttributeReport(**dict(reports[name]) | scores)
        return attribute_id(name), model

    return {"space": vars(evidence.space), "models": dict(map_threads(train, wanted))}, reports


def compare_methods(
    sample: Sample, path_scores: dict[str, Any], spec: AnalysisSpec
) -> dict[str, dict[str, MethodScores]]:
    """Return every method's scores, by attribute."""
    evidence, comparison = None, {}
    for name, labels in _labels(sample, spec).items():
        found = {}
        for method in () if labels.reason else get_args(ModelMethod):
            evidence = evidence or Evidence.learn(sample, spec)
            given = path_scores.get(method, {}).get(attribute_id(name))
            _, scores = _train(labels, evidence, method, given, spec, nullcontext())
            found[method] = MethodScores.model_validate(scores)
        comparison[name] = found
    return comparison


def _labels(sample: Sample, spec: AnalysisSpec) -> dict[str, Labels]:
    return {
        name: labels_of(sample.visitors, name, *spec.edges_of(name))
        for name in attribute_names(sample.visitors)
    }


def _unscored(labels: Labels, method: ModelMethod) -> AttributeReport:
    return AttributeReport(
        method=method,
        values=[] if labels.reason else labels.values,
        common=labels.values,
        labels=len(labels.y),
        rare_values=labels.rare_values,
        bands=labels.bands,
        reason=labels.reason,
    )


def _train(
    labels: Labels,
    evidence: Evidence,
    method: str,
    path_scores: np.ndarray | None,
    spec: AnalysisSpec,
    turns: AbstractContextManager[Any],
) -> tuple[Model, dict[str, Any]]:
    """Return the model and its scores. A path method comes cross-validated, as `path_scores`."""

    def fit(rows: np.ndarray, y: np.ndarray) -> Model:
        own = labels.rows[rows]
        with turns:
            if method == "svm":
                truth = np.eye(y.max() + 1, dtype=bool)[y]
                return fit_svm(evidence.counts[own], truth, spec.settings.model.weighting)
            return fit_blend(evidence.features[own], y, evidence.space.blocks, spec.settings.seed)

    def score(model: Model, rows: np.ndarray) -> np.ndarray:
        return evidence.scores(method, model, labels.rows[rows], spec)

    model, scores = (
        cross_validate(labels.y, labels.split, fit, score)
        if path_scores is None
        else ({}, path_scores)
    )
    guess = first_weights(len(labels.y)) if method == "default" else np.array([_SCALES[method]])
    chances, calibration = cross_calibrate(scores, labels.y, labels.split, guess)
    facts = evaluate(labels.y, chances, labels.values)
    facts["reason"] = None if facts["auc_interval"][0] > 0.5 else NO_BETTER
    shares = class_shares(labels.y, len(labels.values))
    return {**model, "calibration": calibration, "shares": shares}, facts


def _explain(labels: Labels, evidence: Evidence, spec: AnalysisSpec) -> dict[str, Any]:
    """Return the report's fields on which places tell most, and how few sensors would do."""
    counts, options, names = evidence.counts[labels.rows], spec.settings.model, spec.places.names
    found: dict[str, Any] = {
        "telling_places": telling_places(counts, labels.y, labels.values, names)
    }
    some = slice(_SVM_CURVE_PEOPLE if options.method == "svm" else _CURVE_PEOPLE)
    counts, y = counts[some], np.array(labels.values)[labels.y[some]]
    predict: Any = quick_predictions
    if options.method == "svm":
        predict = partial(svm_predictions, weighting=options.weighting)
        found["leave_one_out"] = leave_one_out(counts, y, options.weighting)
    curve = sensor_curve(counts, y, options.sensor_ranking, predict, spec.settings.seed)
    best = [spec.places.items[place] for place in curve.pop("order")[: curve["enough"]]]
    sensors, total = (sum(len(p.sensors) for p in chosen) for chosen in (best, spec.places.items))
    curve["places"] = [place.name for place in best]
    curve["answer"] = f"These {sensors:,} sensors, of {total:,}, keep 95% of the score."
    return {**found, "sensor_curve": curve}
