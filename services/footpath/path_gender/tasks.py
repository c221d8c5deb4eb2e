"""The tasks of the path-gender service: fit landmarks and path models, and apply them."""

from typing import Any

import numpy as np
from celery import shared_task
from pydantic import BaseModel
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
from footpath.shared.domain.stays import attribute_id, attribute_names
from footpath.shared.schemas.settings import PATH_METHODS
from footpath.shared.schemas.tasks import PathsOutput
from footpath.shared.storage.array_trees import flattened
from footpath.shared.tasks.samples import read_customers, read_sample, read_training_sample
from footpath.shared.tasks.stored_models import load_attribute_models, migrate_from_positions
from footpath.shared.tasks.work import LeasedTask, Work

_LANDMARKS = 48
_CLUSTERED_VISITORS = 100_000
# This keeps sums the same on every machine.
threadpool_limits(1)


class PathFacts(BaseModel):
    """What is stored of the path models, beside their weights. A path is a list of categories."""

    # The paths to which the default model measures each customer's likeness.
    landmarks: list[list[int]]
    # By the attribute's id: the paths that a chosen path method compares visits with.
    paths: dict[str, list[list[int]]]


def _load(work: Work) -> tuple[PathFacts, dict[str, np.ndarray]]:
    stored = work.store.get_arrays(work.models.model("paths"))
    facts, weights = PathFacts(**stored.facts), stored.arrays
    if stored.format == 1 and weights:
        attributes = list(load_attribute_models(work.store, work.models)[0])
        facts.paths = migrate_from_positions(facts.paths, attributes)
        weights = migrate_from_positions(weights, attributes)
    return facts, weights


def _train_chosen_methods(work: Work) -> dict[str, PathEstimator]:
    """Return the models by attribute id, and write held-out scores for the classifier."""
    spec, models = work.spec, {}
    methods = [
        method for method in PATH_METHODS if spec.compare or method == spec.settings.model.method
    ]
    held_out: dict[str, Any] = {method: {} for method in methods}
    if methods:
        sample = read_training_sample(work)
        visits = visit_paths(sample, spec)
        for name in attribute_names(sample.visitors):
            labels = labels_of(sample.visitors, name, *spec.edges_of(name))
            for method in methods if not labels.reason else ():
                models[attribute_id(name)], held_out[method][attribute_id(name)] = train(
                    method, labels, visits, spec
                )
    work.write_arrays("path-held-out", flattened(held_out))
    return models


@shared_task(base=LeasedTask, name="path-gender.fit")
def fit(work: Work) -> PathsOutput:
    spec = work.spec
    visits = visit_paths(read_sample(work, _CLUSTERED_VISITORS), spec)
    landmarks = (
        choose_landmarks(Distinct.of(visits["path"]), _LANDMARKS, spec.settings.seed)
        if visits.height
        else []
    )
    trained = _train_chosen_methods(work)
    models = {} if spec.compare else trained
    facts = PathFacts(landmarks=landmarks, paths={key: one.paths_ for key, one in models.items()})
    weights = {key: model.weights_ for key, model in models.items()}
    work.store.put_arrays(work.files.model("paths"), weights, facts)
    return PathsOutput(typical_paths=typical_paths(visits, spec))


@shared_task(base=LeasedTask, name="path-gender.apply")
def apply(work: Work) -> None:
    """Write each customer's `likeness` to the landmarks, and a path method's `path-scores`."""
    facts, weights = _load(work)
    sample = read_customers(work, work.shard)
    visits, count = visit_paths(sample, work.spec), sample.visitors.height
    distinct = Distinct.of(visits["path"])
    alike = mean_by_owner(
        distinct, likeness(distinct, facts.landmarks), visits["row"].to_numpy(), count
    )
    work.write_arrays("likeness", {"likeness": alike})
    scores = {}
    for key, paths in facts.paths.items():
        model = estimator_for(work.spec.settings.model.method, work.spec)
        model.paths_, model.weights_ = list(paths), weights[key]
        model.classes_ = np.arange(weights[key].shape[1])
        scores[key] = log_odds(model, visits, np.arange(count))
    if scores:
        work.write_arrays("path-scores", scores)
