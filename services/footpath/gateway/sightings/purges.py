"""Recording which sightings must go: those of an erased person or of a withdrawn upload.

A purge is recorded under a number, and each part knows the number that it is `clean_to`. The next
catch-up has the parts rewritten. So the work survives a crash, and covers parts that arrive later.
"""

from collections.abc import Iterable
from typing import Literal

import polars as pl
import sqlalchemy as sa

from footpath.gateway.sightings.tables import purges
from footpath.gateway.venues.records import note_input, take_numbers
from footpath.gateway.venues.tables import venues
from footpath.gateway.web.waiting import once_over
from footpath.shared.runtime import Runtime
from footpath.shared.tasks.presence import absent_services

_WAIT_SECONDS = 20


def record_purge(
    connection: sa.Connection,
    venue_id: str,
    kind: Literal["person", "upload"],
    values: Iterable[int | str],
) -> None:
    """Record pseudonyms of devices and customers, or an upload's id. The venue must be locked."""
    (number,) = take_numbers(connection, venue_id, "last_purge", 1)
    common = {"venue_id": venue_id, "number": number, "kind": kind}
    connection.execute(purges.insert(), [{**common, "value": str(one)} for one in set(values)])
    note_input(connection, venue_id)


def erased_people(connection: sa.Connection, venue_id: str) -> pl.Series:
    """Return the pseudonyms of all the devices and customers that have been erased."""
    found = connection.scalars(
        sa.select(purges.c.value).filter_by(venue_id=venue_id, kind="person")
    )
    return pl.Series(found.all(), dtype=pl.String).cast(pl.UInt64)


async def wait_for_purges(runtime: Runtime, venue_id: str) -> None:
    """Wait a while for the workers to carry out the purges so far, unless they are not there."""
    inputs = sa.select(venues.c.last_input, venues.c.stays_input).filter_by(id=venue_id)
    wanted: list[int] = []

    def is_over() -> bool:
        if not (venue := runtime.database.first(inputs)):
            return True
        wanted.append(venue.last_input)
        lacks_workers = not {"ingest", "sessionizer"}.isdisjoint(absent_services(runtime.database))
        return venue.stays_input >= wanted[0] or lacks_workers

    await once_over(runtime, _WAIT_SECONDS, is_over, bool)
