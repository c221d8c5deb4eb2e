"""Bringing some customers' stays up to date from their newest sightings."""

import polars as pl

from footpath.sessionizer.stays import without_overlaps
from footpath.sessionizer.visitors import Sessions
from footpath.shared.domain.histories import unpack
from footpath.shared.schemas.settings import VenueSettings


def with_history(
    sessions: Sessions, histories: pl.DataFrame, adopted: pl.DataFrame, settings: VenueSettings
) -> pl.DataFrame:
    """The new stays joined to those already known.

    `histories` has `visitor` and `history`, and `adopted` has more stays, each with its `visitor`.
    """
    rows = sessions.visitors.select("visitor", row=pl.int_range(pl.len()))
    known = rows.join(histories, "visitor")
    earlier = unpack(known["history"].to_list())
    earlier = earlier.with_columns(row=known["row"].gather(earlier["row"]))
    adopted = adopted.join(rows, "visitor").select(earlier.columns)
    return without_overlaps(pl.concat([earlier, adopted, sessions.stays]), settings)
