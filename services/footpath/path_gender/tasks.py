from typing import Any

import numpy as np
import polars as pl
from celery import shared_task
from threadpoolctl import threadpool_limits

from footpath.path_gender.classifiers import (
    FuzzyKNN,
    MedoidClassifier,
    PathClassifier,
    PathEstimator,
)
from footpath.path_gender.distances import Distinct
from footpath.path_gender.landmarks import choose_landmarks, likeness, mean_by_owner
from footpath.path_gender.medoids import FuzzyCMedoids
from footpath.shared.labels import Labels, cross_validate, labels_of
from footpath.shared.messages import AnalysisSpec
from footpath.shared.samples import Sample, read_sample, read_shard, read_training_sample
from footpath.shared.stays import attribute_names, visits_of
from footpath.shared.store import flattened
from footpath.shared.venue import PATH_METHODS
from footpath.shared.work import LeasedTask, Output, Work

_LANDMARKS = 48
_CLUSTERED_VISITORS = 100_000
# Longer paths are cut here. They say little more, and distances grow with the square.
_STEPS = 64
# This keeps sums the same on every machine.
threadpool_limits(1)


def _visits(sample: Sample, spec: AnalysisSpec) -> pl.DataFrame:
    return visits_of(sample.stays, spec.places).select("row", pl.col("path").list.head(_STEPS))


def _estimator(method: str, spec: AnalysisSpec) -> PathEstimator:
    m, seed = spec.settings.paths.m, spec.settings.seed
    return {
        "paths": PathClassifier(random_state=seed),
        "medoids": MedoidClassifier(m, random_state=seed),
        "crisp": MedoidClassifier(m, crisp=True, random_state=seed),
        "fuzzy-knn": FuzzyKNN(m=m, random_state=seed),
    }[method]


def _scores(model: PathEstimator, visits: pl.DataFrame, rows: np.ndarray) -> np.ndarray:
    """(row, value, 1): log-odds, for the attribute classifier to calibrate."""
    scores = np.zeros((len(rows), len(model.classes_), 1))
    visits = visits.filter(pl.col("row").is_in(pl.Series(rows, dtype=pl.UInt32).implode()))
    if not isinstance(model, PathClassifier):
        # The published methods ignore visits to one category.
        visits = visits.filter(pl.col("path").list.len() > 1)
    if visits.height:
        chances = model.predict_proba(visits["path"].to_list(), visits["row"].to_numpy())
        scores[np.isin(rows, visits["row"]), :, 0] = np.log(chances + 0.01)
    return scores


def _train(
    method: str, labels: Labels, visits: pl.DataFrame, spec: AnalysisSpec
) -> tuple[PathEstimator, np.ndarray]:
    def fit(rows: np.ndarray, y: np.ndarray) -> PathEstimator:
        known = pl.DataFrame({"row": labels.rows[rows].astype(np.uint32), "y": y})
        own = visits.join(known, "row", maintain_order="left")
        longer = pl.col("path").list.len() > 1
        if method != "paths":
            own = own.filter(longer | ~longer.any().over("y"))
        return _estimator(method, spec).fit(
            own["path"].to_list(), own["y"].to_numpy(), own["row"].to_numpy()
        )

    return cross_validate(
        labels.y, labels.half, fit, lambda model, rows: _scores(model, visits, labels.rows[rows])
    )


def _train_chosen_methods(work: Work) -> dict[str, PathEstimator]:
    """By the attribute's number. Held-out scores are left for the attribute classifier."""
    spec, models = work.spec, {}
    methods = [
        method for method in PATH_METHODS if spec.compare or method == spec.settings.model.method
    ]
    held_out: dict[str, Any] = {method: {} for method in methods}
    if methods:
        sample = read_training_sample(work)
        visits = _visits(sample, spec)
        for number, name in enumerate(attribute_names(sample.visitors)):
            labels = labels_of(sample.visitors, name)
            for method in methods if not labels.reason else ():
                models[str(number)], held_out[method][str(number)] = _train(
                    method, labels, visits, spec
                )
    work.put_arrays("path-held-out", 0, flattened(held_out))
    return models


def _typical(visits: pl.DataFrame, spec: AnalysisSpec) -> list[dict[str, Any]]:
    longer = visits.filter(pl.col("path").list.len() > 1)["path"]
    if longer.is_empty():
        return []
    options = spec.settings.paths
    count = (
        options.clusters if options.clusters == "auto" else min(options.clusters, longer.n_unique())
    )
    clusters = FuzzyCMedoids(count, options.m, spec.settings.seed).fit(longer)
    return [
        {"path": np.take(spec.places.categories, np.array(path)).tolist(), "share": round(share, 4)}
        for path, share in zip(clusters.medoids_, clusters.shares_, strict=True)
    ]


@shared_task(base=LeasedTask, name="path-gender.fit")
def fit(work: Work) -> Output:
    spec = work.spec
    visits = _visits(read_sample(work, _CLUSTERED_VISITORS), spec)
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
    return {"typical_paths": _typical(visits, spec)}


@shared_task(base=LeasedTask, name="path-gender.apply")
def apply(work: Work) -> Output:
    facts, weights = work.store.get_model(work.models.model("paths"))
    sample = read_shard(work, work.shard)
    visits, count = _visits(sample, work.spec), sample.visitors.height
    distinct = Distinct.of(visits["path"])
    alike = mean_by_owner(
        distinct, likeness(distinct, facts["landmarks"]), visits["row"].to_numpy(), count
    )
    work.put_arrays("likeness", work.shard, {"likeness": alike})
    scores = {}
    for number, paths in facts["paths"].items():
        model = _estimator(work.spec.settings.model.method, work.spec)
        model.paths_ = paths
        model.weights_ = weights[number]
        model.classes_ = np.arange(weights[number].shape[1])
        scores[number] = _scores(model, visits, np.arange(count))
    if scores:
        work.put_arrays("path-scores", work.shard, scores)
    return {}
