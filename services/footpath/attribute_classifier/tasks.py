"""The tasks of the attribute-classifier service: train, score customers, and write the report."""

from typing import NamedTuple

import numpy as np
import polars as pl
from celery import shared_task
from threadpoolctl import threadpool_limits

from footpath.attribute_classifier.breakdowns import breakdown, groups_of
from footpath.attribute_classifier.features import Visitors, stays_by_place
from footpath.attribute_classifier.predictions import predict_attribute, render_documents
from footpath.attribute_classifier.report import build_report
from footpath.attribute_classifier.scoring import probabilities
from footpath.attribute_classifier.training import compare_methods, train_attributes
from footpath.shared.domain.predictions import NOT_CONFIDENT
from footpath.shared.domain.stays import attribute_id, attribute_names
from footpath.shared.schemas.reasons import Explanation, ExplanationOutput, WhatIfOutput
from footpath.shared.schemas.report import AttributeModel
from footpath.shared.schemas.settings import PATH_METHODS
from footpath.shared.schemas.tasks import TrainingOutput
from footpath.shared.storage.array_trees import flattened, nested
from footpath.shared.tasks.samples import Sample, read_customers, read_training_sample
from footpath.shared.tasks.stored_models import (
    load_attribute_models,
    load_patterns,
    save_attribute_models,
)
from footpath.shared.tasks.work import LeasedTask, Work

_NOT_YET_TRAINED = AttributeModel(
    values=[], bands=None, reason="no job has run since this attribute was added"
)
# Folds and blocks run on threads of their own, and this keeps sums the same on every machine.
threadpool_limits(1)


@shared_task(base=LeasedTask, name="attribute-classifier.train")
def train(work: Work) -> TrainingOutput:
    sample = read_training_sample(work, "mixes", "likeness")
    path_scores = nested(work.read_arrays("path-held-out", 0))
    if work.spec.compare:
        return TrainingOutput(comparison=compare_methods(sample, path_scores, work.spec))
    arrays, reports = train_attributes(sample, path_scores, work.spec)
    save_attribute_models(work.store, work.files, dict(reports), arrays)
    return TrainingOutput(attributes=reports)


class _Scored(NamedTuple):
    sample: Sample
    models: dict[str, AttributeModel]
    # (visitor, value) probabilities, by attribute id.
    chances: dict[str, np.ndarray]
    # For each attribute, what a campaign system is told of each visitor.
    answers: list[pl.Series]


def _score_shard(work: Work) -> _Scored:
    spec, sample = work.spec, read_customers(work, work.shard, "mixes", "likeness")
    models, arrays = load_attribute_models(work.store, work.models)
    by_paths = arrays and spec.settings.model.method in PATH_METHODS
    path_scores = work.read_arrays("path-scores", work.shard) if by_paths else {}
    chances = probabilities(sample, arrays, path_scores, spec)
    answers = [
        predict_attribute(
            sample.visitors,
            name,
            models.get(name, _NOT_YET_TRAINED),
            chances.get(attribute_id(name)),
            spec.settings.min_confidence,
        )
        for name in attribute_names(sample.visitors)
    ]
    return _Scored(sample, models, chances, answers)


@shared_task(base=LeasedTask, name="attribute-classifier.score")
def score(work: Work) -> None:
    """Write a shard's `predictions` and, for the report of an analysis, its `breakdowns`."""
    sample, models, chances, attributes = _score_shard(work)
    spec, people, visitors = work.spec, sample.visitors, Visitors.of(sample)
    patterns = load_patterns(work.store, work.models)[0]
    mixes = pl.DataFrame(dict(zip(patterns.names, visitors.mixes.T, strict=True)))
    work.write("predictions", render_documents(people, mixes, attributes))

    if spec.model_job_id == work.job.id:
        groups = groups_of(visitors, stays_by_place(visitors, spec.places), spec.settings.zone)
        sums = {
            attribute_id(name): breakdown(people, name, model, chances[attribute_id(name)], groups)
            for name, model in models.items()
            if model.values
        }
        work.write_arrays("breakdowns", flattened(sums))


@shared_task(base=LeasedTask, name="attribute-classifier.explain")
def explain(work: Work) -> ExplanationOutput:
    """Score a customer and the altered copies of them, and return what each alteration changes."""
    scored, explanations = _score_shard(work), {}
    factors = work.outputs("sessionizer.gather_what_ifs", WhatIfOutput)[0].factors
    for answers in scored.answers:
        answer, effects = answers[0], []
        if answer["source"] == "predicted" or answer["reason"] == NOT_CONFIDENT:
            chances = scored.chances[attribute_id(answers.name)]
            likeliest = chances[:, chances[0].argmax()]
            effects = [likeliest[0] - likeliest[factor.rows].mean() for factor in factors]
        explanations[answers.name] = Explanation(**answer, effects=effects)
    return ExplanationOutput(attributes=explanations)


@shared_task(base=LeasedTask, name="attribute-classifier.report")
def report(work: Work) -> None:
    work.store.put(work.files.report, build_report(work).model_dump_json().encode())
