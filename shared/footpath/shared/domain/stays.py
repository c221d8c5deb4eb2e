"""The frames that the sessionizer hands to the later stages, and views of them.

visitors: a row a visitor or customer. `visitor` (pseudonym), `customer_id` (null for those who
    get no prediction, who come last), `enrolled`, `visits`, `fingerprint` (of their stays: an
    order that does not depend on the secret), `lot` (a draw that gives their fold), and a
    `stated:A` column for each attribute A.
stays: sorted by visitor and time. `row` (of visitors), `visit` (from 1 for each visitor),
    `place`, `start_us`, `end_us`.
"""

import numpy as np
import polars as pl

from footpath.shared.domain.places import Places
from footpath.shared.schemas.settings import VenueSettings

SECOND_US = 1_000_000
MINUTE_US = 60 * SECOND_US
# Time zones' offsets change on quarter hours only, so one look-up serves each.
QUARTER_US = 15 * MINUTE_US
HOUR_US = 60 * MINUTE_US
DAY_US = 24 * HOUR_US
# Where the bins of visits' lengths start.
VISIT_MINUTES = (0, 5, 15, 30, 45, 60, 90, 120, 180, 240)
STATED = "stated:"
DECLINED = "prefer not to say"
# Stays as they are published, a visitor's together.
PUBLISHED_STAYS = pl.Schema(
    {
        "visitor": pl.UInt64(),
        "customer_id": pl.String(),
        "fingerprint": pl.UInt64(),
        "visit": pl.UInt32(),
        "place": pl.Int64(),
        "start_us": pl.Int64(),
        "end_us": pl.Int64(),
    }
)


def attribute_names(visitors: pl.DataFrame) -> list[str]:
    return [name.removeprefix(STATED) for name in visitors.columns if name.startswith(STATED)]


def with_stays(chosen: pl.DataFrame, stays: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Some visitors, whose `row` says where each came from, and their stays, numbered afresh."""
    row, wanted = stays["row"].to_numpy(), chosen["row"].to_numpy()
    first = np.searchsorted(row, wanted)
    sizes = np.searchsorted(row, wanted, "right") - first
    renumbered = np.repeat(np.arange(len(wanted), dtype=np.uint32), sizes)
    own = stays[np.repeat(first, sizes) + ranks_within(sizes)]
    return chosen.drop("row"), own.with_columns(row=renumbered)


def wall_clock_us(time_us: np.ndarray, zone: str) -> np.ndarray:
    """What the venue's clocks showed, as microseconds since 1970."""
    if not len(time_us):
        return time_us
    first, last = time_us.min() // QUARTER_US, time_us.max() // QUARTER_US
    dense = last - first < len(time_us)
    probes = np.arange(first, last + 1) * QUARTER_US if dense else time_us
    local = pl.Series(probes).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(zone)
    offsets = local.dt.replace_time_zone(None).to_physical().to_numpy() - probes
    return time_us + (offsets[time_us // QUARTER_US - first] if dense else offsets)


def split_by_hour(stays: pl.DataFrame, zone: str) -> pl.DataFrame:
    """Stays cut at each hour of the venue's day: `stay` (its position), `hour`, `length_us`."""
    start, end = stays["start_us"].to_numpy(), stays["end_us"].to_numpy()
    first = start - wall_clock_us(start, zone) % HOUR_US
    pieces = np.maximum((end - first + HOUR_US - 1) // HOUR_US, 1)
    stay = np.repeat(np.arange(len(start)), pieces)
    edge = first[stay] + ranks_within(pieces) * HOUR_US
    begin = np.maximum(edge, start[stay])
    return pl.DataFrame(
        {
            "stay": stay,
            "hour": wall_clock_us(begin, zone) // HOUR_US % 24,
            "length_us": np.minimum(edge + HOUR_US, end[stay]) - begin,
        }
    )


def ranks_within(sizes: np.ndarray) -> np.ndarray:
    """[2, 3] -> [0, 1, 0, 1, 2]"""
    return np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)


def starts_run(*columns: str) -> pl.Expr:
    """Whether a row is the first, or differs from the one before in any of the columns."""
    return pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in columns)


def merge_runs(stays: pl.DataFrame, starts: pl.Expr) -> pl.DataFrame:
    """Each run's first row, with the `end_us` of its last."""
    first = stays.select(starts).to_series()
    ends = stays["end_us"].filter(first.shift(-1, fill_value=True))
    return stays.filter(first).with_columns(ends)


def number_visits(stays: pl.DataFrame, settings: VenueSettings, by: str = "row") -> pl.DataFrame:
    """Add `visit`, from 1 for each visitor."""
    arrives = starts_run(by)
    gap_us = pl.col("start_us") - pl.col("end_us").shift()
    count = (arrives | (gap_us > settings.visit_gap_minutes * MINUTE_US)).cum_sum()
    return stays.with_columns(visit=count - pl.when(arrives).then(count).forward_fill() + 1)


def visits_of(stays: pl.DataFrame, places: Places, by: str = "row") -> pl.DataFrame:
    """A row a visit, with its `path`: a list of category positions, repeats collapsed."""
    category = pl.Series(places.category_of_place[stays["place"].to_numpy()])
    steps = stays.with_columns(category=category).filter(starts_run(by, "visit", "category"))
    paths = steps.group_by(starts_run(by, "visit").cum_sum(), maintain_order=True).agg("category")
    visits = merge_runs(stays, starts_run(by, "visit"))
    return visits.drop("place").with_columns(path=paths["category"])
