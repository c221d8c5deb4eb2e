"""A venue's paths: the typical ones, and a chosen method's scores for each attribute."""

from collections import Counter

import numpy as np
import polars as pl

from footpath.path_gender.classifiers import (
    FuzzyKNN,
    MedoidClassifier,
    PathClassifier,
    PathEstimator,
)
from footpath.path_gender.medoids import FuzzyCMedoids
from footpath.shared.domain.labels import Labels, cross_validate
from footpath.shared.domain.stays import visits_of
from footpath.shared.schemas.report import TypicalPath
from footpath.shared.schemas.tasks import AnalysisSpec
from footpath.shared.tasks.samples import Sample

# Longer paths are cut here. They say little more, and distances grow with the square.
_STEPS = 64


def visit_paths(sample: Sample, spec: AnalysisSpec) -> pl.DataFrame:
    return visits_of(sample.stays, spec.places).select("row", pl.col("path").list.head(_STEPS))


def estimator_for(method: str, spec: AnalysisSpec) -> PathEstimator:
    m, seed = spec.settings.paths.m, spec.settings.seed
    return {
        "paths": PathClassifier(random_state=seed),
        "medoids": MedoidClassifier(m, random_state=seed),
        "crisp": MedoidClassifier(crisp=True, random_state=seed),
        "fuzzy-knn": FuzzyKNN(m=m, random_state=seed),
    }[method]


def log_odds(model: PathEstimator, visits: pl.DataFrame, rows: np.ndarray) -> np.ndarray:
    """Return log-odds of shape (row, value, 1), for the attribute classifier to calibrate."""
    scores = np.zeros((len(rows), len(model.classes_), 1))
    visits = visits.filter(pl.col("row").is_in(pl.Series(rows, dtype=pl.UInt32).implode()))
    if not isinstance(model, PathClassifier):
        # The published methods ignore visits to one category.
        visits = visits.filter(pl.col("path").list.len() > 1)
    if visits.height:
        chances = model.predict_proba(visits["path"].to_list(), visits["row"].to_numpy())
        scores[np.isin(rows, visits["row"]), :, 0] = np.log(chances + 0.01)
    return scores


def train(
    method: str, labels: Labels, visits: pl.DataFrame, spec: AnalysisSpec
) -> tuple[PathEstimator, np.ndarray]:
    def fit(rows: np.ndarray, y: np.ndarray) -> PathEstimator:
        known = pl.DataFrame({"row": labels.rows[rows].astype(np.uint32), "y": y})
        own = visits.join(known, "row", maintain_order="left")
        longer = pl.col("path").list.len() > 1
        if method != "paths":
            own = own.filter(longer | ~longer.any().over("y"))
        return estimator_for(method, spec).fit(
            own["path"].to_list(), own["y"].to_numpy(), own["row"].to_numpy()
        )

    return cross_validate(
        labels.y, labels.split, fit, lambda model, rows: log_odds(model, visits, labels.rows[rows])
    )


def typical_paths(visits: pl.DataFrame, spec: AnalysisSpec) -> list[TypicalPath]:
    longer = visits.filter(pl.col("path").list.len() > 1)["path"]
    if longer.is_empty():
        return []
    options = spec.settings.paths
    count = (
        options.clusters if options.clusters == "auto" else min(options.clusters, longer.n_unique())
    )
    clusters = FuzzyCMedoids(count, options.m, spec.settings.seed).fit(longer)
    taken = Counter(map(tuple, longer.to_list()))
    return [
        TypicalPath(
            path=np.take(spec.places.categories, np.array(path)).tolist(),
            share=round(share, 4),
            exact_share=round(taken[tuple(path)] / len(longer), 6),
        )
        for path, share in zip(clusters.medoids_, clusters.shares_, strict=True)
    ]
