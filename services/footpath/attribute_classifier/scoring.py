"""Applying the stored models to a shard's customers."""

import math
from typing import Any

import numpy as np
import polars as pl

from footpath.attribute_classifier.calibration import calibrated
from footpath.attribute_classifier.features import Space, Visitors, features, stays_by_place
from footpath.attribute_classifier.training import Evidence
from footpath.shared.domain.stays import STATED, attribute_names
from footpath.shared.schemas.tasks import AnalysisSpec
from footpath.shared.tasks.samples import Sample
from footpath.shared.threads import map_threads, thread_count

# Visitors are scored in blocks, which bound the memory and are shared among threads.
_SMALLEST_BLOCK, _LARGEST_BLOCK = 500, 10_000


def probabilities(
    sample: Sample, stored: dict[str, Any], path_scores: dict[str, np.ndarray], spec: AnalysisSpec
) -> dict[str, np.ndarray]:
    """Return (visitor, value) probabilities by attribute id.

    A visitor who has no stay, or has stated everything, gets the base rates.
    """
    if not stored:
        return {}
    people, space, models = sample.visitors, Space(**stored["space"]), stored["models"]
    chances = {key: np.tile(model["shares"], (people.height, 1)) for key, model in models.items()}
    blank = pl.any_horizontal(pl.col(STATED + name).is_null() for name in attribute_names(people))
    wanted = blank & pl.col("has_stays")
    rows = people.select(pl.arg_where(wanted)).to_series().to_numpy()

    def predict(block: np.ndarray) -> None:
        visitors = Visitors.of(sample.take(block))
        x = features(visitors, spec.places, spec.settings.zone, space)
        evidence = Evidence(x, space, stays_by_place(visitors, spec.places))
        for key, model in models.items():
            if path_scores:
                scores = path_scores[key][block]
            else:
                scores = evidence.scores(
                    spec.settings.model.method, model, np.arange(len(block)), spec
                )
            chances[key][block] = calibrated(scores, model["calibration"])

    size = np.clip(math.ceil(len(rows) / thread_count()), _SMALLEST_BLOCK, _LARGEST_BLOCK)
    map_threads(predict, (rows[first : first + size] for first in range(0, len(rows), size)))
    return chances
