"""The attribute mix by place, hour and pattern, as sums that add up over shards."""

from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from footpath.attribute_classifier.features import Visitors
from footpath.shared.domain.bands import in_bands
from footpath.shared.domain.labels import SMALLEST_GROUP
from footpath.shared.domain.stays import STATED, split_by_hour
from footpath.shared.schemas.report import AttributeModel


def groups_of(visitors: Visitors, counts: sparse.csr_array, zone: str) -> dict[str, Any]:
    """Return a (visitor, group) table of membership for each way to group people."""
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
    visitors: pl.DataFrame,
    name: str,
    model: AttributeModel,
    probabilities: np.ndarray,
    groups: dict[str, Any],
) -> dict[str, np.ndarray]:
    """Return (group, value) tables of those who stated a value, plus the others' probabilities.

    Sums are in whole thousandths of a person, so that they do not depend on the order of adding.
    """
    stated = in_bands(visitors[STATED + name], model.bands)
    people = np.stack([stated.eq_missing(value).to_numpy() for value in model.values], 1) * 1000
    if not model.reason:
        blank = stated.is_null().to_numpy()
        people[blank] = (probabilities[blank] * 1000).round()
    return {way: (members.T @ people).astype(np.int64) for way, members in groups.items()}


def hide_small_groups(people: np.ndarray) -> list[int | None]:
    """Return None for a group under 11, and for the next smallest if a total would give it away."""
    hidden = people < SMALLEST_GROUP
    if hidden.any() and not hidden.all() and 0 < people[hidden].sum() < SMALLEST_GROUP:
        hidden[np.where(hidden, np.inf, people).argmin()] = True
    return [
        None if hide else round(count) for count, hide in zip(people.tolist(), hidden, strict=True)
    ]
