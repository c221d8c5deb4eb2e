from typing import Any, get_args

import numpy as np
import polars as pl
from celery import shared_task
from threadpoolctl import threadpool_limits

from footpath.attribute_classifier.answers import Prediction, answer_for, render
from footpath.attribute_classifier.breakdowns import breakdown, groups_of
from footpath.attribute_classifier.calibration import calibrated
from footpath.attribute_classifier.features import (
    Space,
    Visitors,
    features,
    fit_space,
    stays_by_place,
)
from footpath.attribute_classifier.training import Evidence, explain, train
from footpath.shared.histories import pack
from footpath.shared.labels import Labels, in_bands, labels_of
from footpath.shared.samples import Sample, read_shard, read_training_sample
from footpath.shared.stays import STATED, attribute_names
from footpath.shared.store import flattened, nested
from footpath.shared.threads import map_threads
from footpath.shared.venue import PATH_METHODS, ModelMethod
from footpath.shared.work import LeasedTask, Output, Work

_ROWS_A_BLOCK = 10_000
# Folds and blocks run on threads of their own, and this keeps sums the same on every machine.
threadpool_limits(1)


def _visitors(sample: Sample) -> Visitors:
    return Visitors(
        sample.visitors.height, sample.stays, sample.arrays["mixes"], sample.arrays["likeness"]
    )


@shared_task(base=LeasedTask, name="attribute-classifier.train")
def train_models(work: Work) -> Output:
    spec, sample = work.spec, read_training_sample(work, "mixes", "likeness")
    everyone = {name: labels_of(sample.visitors, name) for name in attribute_names(sample.visitors)}
    report = {
        name: _unscored(labels, spec.settings.model.method) for name, labels in everyone.items()
    }
    learnable = {name: labels for name, labels in everyone.items() if not labels.reason}
    arrays: dict[str, Any] = {}
    comparison: dict[str, Any] = {name: {} for name in everyone}
    if learnable:
        visitors = _visitors(sample)
        space, x = fit_space(visitors, spec.places, spec.settings.zone)
        evidence = Evidence(x, space.blocks, stays_by_place(visitors, spec.places))
        arrays = {"space": vars(space), "models": {}}
        path_scores = nested(work.get_arrays("path-held-out", 0))
    for number, (name, labels) in enumerate(everyone.items()):
        for method in get_args(ModelMethod) if spec.compare else [spec.settings.model.method]:
            if name in learnable:
                given = path_scores[method][str(number)] if method in PATH_METHODS else None
                arrays["models"][str(number)], facts = train(labels, evidence, method, given, spec)
                comparison[name][method] = {key: facts[key] for key in _COMPARED}
                report[name] |= facts
        is_telling = not report[name]["reason"] or spec.settings.model.method == "svm"
        if name in learnable and is_telling and not spec.compare:
            report[name] |= explain(labels, evidence, spec)
    if spec.compare:
        return {"comparison": comparison}
    kept = {
        name: {key: facts[key] for key in ("values", "reason", "bands")}
        for name, facts in report.items()
    }
    work.store.put_model(work.files.model("attributes"), kept, flattened(arrays))
    return {"attributes": report}


_COMPARED = ("auc", "auc_interval", "accuracy", "baseline_accuracy")


def _unscored(labels: Labels, method: str) -> dict[str, Any]:
    return {
        **dict.fromkeys(_COMPARED),
        "method": method,
        "values": [] if labels.reason else labels.values,
        "common": labels.values,
        "labels": len(labels.y),
        "set_aside": labels.set_aside,
        "bands": labels.bands,
        "reason": labels.reason,
    }


@shared_task(base=LeasedTask, name="attribute-classifier.score")
def score(work: Work) -> Output:
    spec, sample = work.spec, read_shard(work, work.shard, "mixes", "likeness")
    facts, arrays = work.store.get_model(work.models.model("attributes"))
    people, visitors, stored = sample.visitors, _visitors(sample), nested(arrays)
    chances = _probabilities(work, sample, list(facts), stored)
    groups = groups_of(visitors, stays_by_place(visitors, spec.places), spec.settings.zone)
    is_customer = people["customer_id"].is_not_null().to_numpy()
    answers, sums = [], {}
    for number, (name, known) in enumerate(facts.items()):
        prediction = Prediction(name, known["values"], chances.get(str(number)), known["reason"])
        answers.append(answer_for(prediction, people, spec.settings.min_confidence))
        if known["values"]:
            stated = in_bands(people[STATED + name], known["bands"])
            sums[str(number)] = breakdown(prediction, stated, is_customer, groups)
    names = work.store.get_model(work.models.model("patterns"))[0]["names"]
    rendered = render(
        people, pl.DataFrame(dict(zip(names, visitors.mixes.T, strict=True))), answers
    )
    rendered = rendered.with_columns(pack(sample.stays, people.height))
    work.write("answers", work.shard, rendered.drop_nulls("customer_id"))
    work.put_arrays("breakdowns", work.shard, flattened(sums))
    return {}


def _probabilities(
    work: Work, sample: Sample, names: list[str], stored: dict[str, Any]
) -> dict[str, np.ndarray]:
    """By the attribute's number. Those with no blank or no stay get the base rates."""
    spec, models, method = work.spec, stored.get("models", {}), work.spec.settings.model.method
    chances = {
        number: np.tile(model["shares"], (sample.visitors.height, 1))
        for number, model in models.items()
    }
    if not models:
        return chances
    blank = pl.any_horizontal(pl.col(STATED + name).is_null() for name in names)
    wanted = sample.visitors.select(
        pl.arg_where(blank & pl.col("customer_id").is_not_null() & (pl.col("visits") > 0))
    )
    space, rows = Space(**stored["space"]), wanted.to_series().to_numpy()
    path_scores = work.get_arrays("path-scores", work.shard) if method in PATH_METHODS else {}

    def predict(block: np.ndarray) -> None:
        visitors = _visitors(sample.take(block))
        x = features(visitors, spec.places, spec.settings.zone, space)
        evidence = Evidence(x, space.blocks, stays_by_place(visitors, spec.places))
        for number, model in models.items():
            scores = (
                path_scores[number][block]
                if path_scores
                else evidence.scores(method, model, np.arange(len(block)), spec)
            )
            chances[number][block] = calibrated(scores, model["calibration"])

    map_threads(
        predict,
        (rows[first : first + _ROWS_A_BLOCK] for first in range(0, len(rows), _ROWS_A_BLOCK)),
    )
    return chances
