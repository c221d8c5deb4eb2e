from typing import Any

import numpy as np
from celery import shared_task
from threadpoolctl import threadpool_limits

from footpath.path_gender.classifiers import PathEstimator
from footpath.path_gender.distances import Distinct
from footpath.path_gender.landmarks import choose_landmarks, likeness, mean_by_owner
from footpath.path_gender.venue_paths import (
    estimator_for,
    log_odds,
    train,
    typical_paths,
    visit_paths,
)
from footpath.shared.domain.labels import labels_of
from footpath.shared.domain.stays import attribute_names
from footpath.shared.schemas.settings import PATH_METHODS
from footpath.shared.storage.array_trees import flattened
from footpath.shared.tasks.samples import read_customers, read_sample, read_training_sample
from footpath.shared.tasks.work import LeasedTask, Output, Work

_LANDMARKS = 48
_CLUSTERED_VISITORS = 100_000
# This keeps sums the same on every machine.
threadpool_limits(1)


def _train_chosen_methods(work: Work) -> dict[str, PathEstimator]:
    """By the attribute's number. Held-out scores are left for the attribute classifier."""
    spec, models = work.spec, {}
    methods = [
        method for method in PATH_METHODS if spec.compare or method == spec.settings.model.method
    ]
    held_out: dict[str, Any] = {method: {} for method in methods}
    if methods:
        sample = read_training_sample(work)
        visits = visit_paths(sample, spec)
        for number, name in enumerate(attribute_names(sample.visitors)):
            labels = labels_of(sample.visitors, name)
            for method in methods if not labels.reason else ():
                models[str(number)], held_out[method][str(number)] = train(
                    method, labels, visits, spec
                )
    work.put_arrays("path-held-out", 0, flattened(held_out))
    return models


@shared_task(base=LeasedTask, name="path-gender.fit")
def fit(work: Work) -> Output:
    spec = work.spec
    visits = visit_paths(read_sample(work, _CLUSTERED_VISITORS), spec)
    landmarks = (
        choose_landmarks(Distinct.of(visits["path"]), _LANDMARKS, spec.settings.seed)
        if visits.height
        else []
    )
    trained = _train_chosen_methods(work)
    models = {} if spec.compare else trained
    facts = {
        "landmarks": landmarks,
        "paths": {number: model.paths_ for number, model in models.items()},
    }
    work.store.put_model(
        work.files.model("paths"), facts, {n: model.weights_ for n, model in models.items()}
    )
    return {"typical_paths": typical_paths(visits, spec)}


@shared_task(base=LeasedTask, name="path-gender.apply")
def apply(work: Work) -> Output:
    facts, weights = work.store.get_model(work.models.model("paths"))
    sample = read_customers(work, work.shard)
    visits, count = visit_paths(sample, work.spec), sample.visitors.height
    distinct = Distinct.of(visits["path"])
    alike = mean_by_owner(
        distinct, likeness(distinct, facts["landmarks"]), visits["row"].to_numpy(), count
    )
    work.put_arrays("likeness", work.shard, {"likeness": alike})
    scores = {}
    for number, paths in facts["paths"].items():
        model = estimator_for(work.spec.settings.model.method, work.spec)
        model.paths_ = paths
        model.weights_ = weights[number]
        model.classes_ = np.arange(weights[number].shape[1])
        scores[number] = log_odds(model, visits, np.arange(count))
    if scores:
        work.put_arrays("path-scores", work.shard, scores)
    return {}
