"""What can be learned from an attribute's stated values, and the folds that judge it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from footpath.shared.domain.bands import find_bands, in_bands
from footpath.shared.domain.stays import DECLINED, STATED
from footpath.shared.threads import map_threads

FOLDS = 5
LEAST_LABELS = 10
MAX_VALUES = 50
SMALLEST_GROUP = 11
# Folds stop being run once this many people have been held out.
_ENOUGH_HELD_OUT = 5000


@dataclass
class Labels:
    values: list[str]
    # For each labelled customer: their row, their value's position, and their split. A fold is two
    # splits, and each is calibrated on the other.
    rows: np.ndarray
    y: np.ndarray
    split: np.ndarray
    # How many values are too rare to learn. Naming one could point to the person who stated it.
    rare_values: int
    # For numbers: each band's name, and its lowest number.
    bands: dict[str, float] | None
    # Why there can be no model.
    reason: str | None


def labels_of(
    visitors: pl.DataFrame,
    attribute: str,
    chosen_edges: Sequence[float] = (),
    earlier_edges: Sequence[float] = (),
) -> Labels:
    """Return what can be learned of an attribute from visitors who all have a stay.

    The edges are those of `find_bands`.
    """
    known = visitors.select("fold_hash", value=STATED + attribute).with_row_index("row")
    known = known.filter(pl.col("value") != DECLINED)
    bands = find_bands(known["value"], LEAST_LABELS, chosen_edges, earlier_edges)
    known = known.with_columns(value=in_bands(known["value"], bands))
    counts = known["value"].value_counts().sort("count", "value", descending=[True, False])
    common = counts.filter(pl.col("count") >= LEAST_LABELS)["value"].head(MAX_VALUES).to_list()
    values = sorted(common, key=lambda value: ((bands or {}).get(value, np.inf), value.casefold()))
    known = known.filter(pl.col("value").is_in(values))
    y = known["value"].cast(pl.Enum(values)).to_physical().to_numpy().astype(np.int64)
    reason = None
    if len(values) < 2:
        has = f"only {values[0]!r} has that many" if values else "none has that many"
        reason = (
            f"a model needs two values with {LEAST_LABELS} labels each "
            f"among the customers who were seen, and {has}"
        )
    split = (known["fold_hash"] % (2 * FOLDS)).to_numpy().astype(np.int64)
    rare_values = counts.height - len(common)
    return Labels(values, known["row"].to_numpy(), y, split, rare_values, bands, reason)


def cross_validate[Model](
    y: np.ndarray,
    split: np.ndarray,
    fit: Callable[[np.ndarray, np.ndarray], Model],
    score: Callable[[Model, np.ndarray], np.ndarray],
) -> tuple[Model, np.ndarray]:
    """Return the model of all labels, and held-out scores (row, class, member).

    A score is NaN if its fold was not needed.
    `fit` is given rows and their classes, numbered from 0 without gaps.
    """
    fold, classes = split % FOLDS, y.max() + 1
    held_before = np.r_[0, np.bincount(fold, minlength=FOLDS).cumsum()]
    folds = [k for k in np.unique(fold).tolist() if held_before[k] < _ENOUGH_HELD_OUT]

    def run(k: int) -> tuple[Model | None, np.ndarray, np.ndarray | None]:
        rows, out = np.flatnonzero(fold != k), np.flatnonzero(fold == k)
        present, labels = np.unique(y[rows], return_inverse=True)
        if len(present) < 2:
            return None, present, None
        model = fit(rows, labels)
        return model, present, score(model, out if len(out) else rows[:1])

    (whole, _, sample), *found = map_threads(run, [-1, *folds])
    assert whole is not None and sample is not None, "two classes are needed"
    scores = np.full((len(y), classes, sample.shape[2]), np.nan)
    for k, (_, present, own) in zip(folds, found, strict=True):
        # A class that the fold's model never saw is its least likely.
        scores[fold == k] = 0 if own is None else own.min(axis=1, keepdims=True) - 3
        if own is not None:
            scores[np.ix_(fold == k, present)] = own
    return whole, scores
