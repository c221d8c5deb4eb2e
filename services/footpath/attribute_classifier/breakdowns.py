"""The attribute mix by place, hour and pattern, as sums that add up over shards."""

from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from footpath.attribute_classifier.answers import Prediction
from footpath.attribute_classifier.features import Visitors
from footpath.shared.domain.stays import split_by_hour


def groups_of(visitors: Visitors, counts: sparse.csr_array, zone: str) -> dict[str, Any]:
    """For each way to group people, (visitor, group): whether they are in it."""
    pieces = split_by_hour(visitors.stays, zone)
    hours = np.zeros((visitors.count, 24), np.uint8)
    hours[visitors.stays["row"].to_numpy()[pieces["stay"]], pieces["hour"]] = 1
    mixes = visitors.mixes
    main = (mixes == mixes.max(axis=1, keepdims=True, initial=0)) & (mixes > 0)
    return {
        "place": counts.sign(),
        "hour": hours,
        "pattern": main,
        "all": hours.max(axis=1)[:, None],
    }


def breakdown(
    prediction: Prediction, stated: pl.Series, groups: dict[str, Any]
) -> dict[str, np.ndarray]:
    """(group, value): customers who stated the value, plus the others' probabilities of it.

    `stated` is each visitor's value, or its band. Sums are whole thousandths, so that they do not
    depend on the order of adding.
    """
    people = (
        np.stack([stated.eq_missing(value).to_numpy() for value in prediction.values], 1) * 1000
    )
    if prediction.probabilities is not None and not prediction.objection:
        blank = stated.is_null().to_numpy()
        people[blank] = (prediction.probabilities[blank] * 1000).round()
    return {name: (members.T @ people).astype(np.int64) for name, members in groups.items()}
