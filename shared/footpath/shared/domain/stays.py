"""The frames that the sessionizer hands to the modelling services, and views of them.

`visitors` has a row for each visitor or customer, and `stays` is sorted by visitor and time. Their
columns are declared below.
"""

import hashlib

import numpy as np
import polars as pl

from footpath.shared.domain.clock import HOUR_US, MINUTE_US, wall_clock_us
from footpath.shared.domain.places import Places

STATED = "stated:"
DECLINED = "prefer not to say"
# These are followed by a text column `stated:A` for each attribute A.
VISITORS = pl.Schema(
    {
        "visitor": pl.UInt64(),
        # Null for those who get no prediction. They come last.
        "customer_id": pl.String(),
        "enrolled": pl.Boolean(),
        "visits": pl.UInt32(),
        # False if they have no stay at a place that the models know.
        "has_stays": pl.Boolean(),
        # A hash of their stays, which orders visitors in a way that the secret cannot change.
        "fingerprint": pl.UInt64(),
        # A random draw that puts them in a fold of cross-validation.
        "fold_hash": pl.UInt64(),
    }
)
VISITORS_STAYS = pl.Schema(
    {
        # The visitor's row in `visitors`.
        "row": pl.UInt32(),
        # From 1 for each visitor.
        "visit": pl.UInt32(),
        # The place's position among those of the models.
        "place": pl.Int64(),
        "start_us": pl.Int64(),
        "end_us": pl.Int64(),
    }
)


def attribute_names(visitors: pl.DataFrame) -> list[str]:
    return [name.removeprefix(STATED) for name in visitors.columns if name.startswith(STATED)]


def attribute_id(name: str) -> str:
    """Return the id under which an attribute's arrays are stored. A name may hold any character."""
    return hashlib.sha256(name.encode()).hexdigest()[:16]


def with_stays(chosen: pl.DataFrame, stays: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the chosen visitors, whose `row` is their old one, and their stays with new rows."""
    row, wanted = stays["row"].to_numpy(), chosen["row"].to_numpy()
    first = np.searchsorted(row, wanted)
    sizes = np.searchsorted(row, wanted, "right") - first
    renumbered = np.repeat(np.arange(len(wanted), dtype=np.uint32), sizes)
    own = stays[np.repeat(first, sizes) + ranks_within(sizes)]
    return chosen.drop("row"), own.with_columns(row=renumbered)


def split_by_hour(stays: pl.DataFrame, zone: str) -> pl.DataFrame:
    """Cut stays at each full hour. A piece has `stay` (its position), `hour`, `length_us`
    and `day`.
    """
    start, end = stays["start_us"].to_numpy(), stays["end_us"].to_numpy()
    first = start - wall_clock_us(start, zone) % HOUR_US
    pieces = np.maximum((end - first + HOUR_US - 1) // HOUR_US, 1)
    stay = np.repeat(np.arange(len(start)), pieces)
    edge = first[stay] + ranks_within(pieces) * HOUR_US
    begin = np.maximum(edge, start[stay])
    day, hour = np.divmod(wall_clock_us(begin, zone) // HOUR_US, 24)
    return pl.DataFrame(
        {
            "stay": stay,
            "hour": hour,
            "length_us": np.minimum(edge + HOUR_US, end[stay]) - begin,
            "day": day,
        }
    )


def ranks_within(sizes: np.ndarray) -> np.ndarray:
    """Return each item's rank in its group: sizes [2, 3] give [0, 1, 0, 1, 2]."""
    return np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)


def starts_run(*columns: str) -> pl.Expr:
    """Return whether a row is the first, or differs from the one before in any of the columns."""
    return pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in columns)


def merge_runs(stays: pl.DataFrame, starts: pl.Expr) -> pl.DataFrame:
    """Return each run's first row, with the `end_us` of its last."""
    first = stays.select(starts).to_series()
    ends = stays["end_us"].filter(first.shift(-1, fill_value=True))
    return stays.filter(first).with_columns(ends)


def with_visit_starts(stays: pl.DataFrame, gap_minutes: float, by: str) -> pl.DataFrame:
    """Add `visit_start_us` to stays that are sorted by the visitor (`by`) and by time."""
    gap_us = pl.col("start_us") - pl.col("end_us").shift()
    starts_visit = starts_run(by) | (gap_us > gap_minutes * MINUTE_US)
    return stays.with_columns(visit_start_us=pl.when(starts_visit).then("start_us").forward_fill())


def with_visit_numbers(stays: pl.DataFrame, by: str) -> pl.DataFrame:
    """Add `visit`, from 1 for each visitor, to sorted stays that have `visit_start_us`."""
    count = starts_run(by, "visit_start_us").cum_sum()
    return stays.with_columns(visit=count - pl.when(starts_run(by)).then(count).forward_fill() + 1)


def visits_of(stays: pl.DataFrame, places: Places, by: str = "row") -> pl.DataFrame:
    """Return a row for each visit, with its `path`: category positions, repeats collapsed."""
    category = pl.Series(places.category_of_place[stays["place"].to_numpy()])
    steps = stays.with_columns(category=category).filter(starts_run(by, "visit", "category"))
    paths = steps.group_by(starts_run(by, "visit").cum_sum(), maintain_order=True).agg("category")
    visits = merge_runs(stays, starts_run(by, "visit"))
    return visits.drop("place").with_columns(path=paths["category"])
