"""The one way in which the gateway reads stays. It leaves out erased people and hidden places.

The table loses those at its next catch-up. Until then they are filtered here.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import polars as pl
import sqlalchemy as sa

from footpath.gateway.jobs.queue import active_jobs
from footpath.gateway.sightings.purges import erased_people
from footpath.gateway.stays.state import load_table
from footpath.gateway.venues.hidden_names import HiddenNames
from footpath.gateway.venues.records import places_of, read_venue, settings_of
from footpath.shared.domain.clock import DAY_US
from footpath.shared.domain.people import IS_LISTED
from footpath.shared.domain.places import Places
from footpath.shared.domain.pseudonyms import as_text
from footpath.shared.domain.stay_table import PERIOD_DAYS, STAYS
from footpath.shared.domain.stays import with_visit_numbers, with_visit_starts
from footpath.shared.errors import NotReadyError
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.stay_table import StayTable
from footpath.shared.storage.database import Row
from footpath.shared.storage.tables import jobs

_WAIT_SECONDS = 20


class StayReader:
    """A venue's stays at one moment. FileNotFoundError means that a newer table replaced them."""

    def __init__(
        self,
        runtime: Runtime,
        connection: sa.Connection,
        venue_id: str,
        table: StayTable | None = None,
    ) -> None:
        """`table` is a state that a job has pinned. Without it, the current one is read."""
        self.runtime, self.venue = runtime, read_venue(connection, venue_id)
        self.table = table or load_table(connection, venue_id)
        self._erased = erased_people(connection, venue_id)
        self.settings = self.table.inputs.settings
        if is_being_migrated(self.venue):
            raise _still_migrating(connection, venue_id)

    @classmethod
    def open(cls, runtime: Runtime, venue_id: str) -> StayReader:
        with runtime.database.snapshot() as connection:
            return cls(runtime, connection, venue_id)

    @cached_property
    def places(self) -> Places:
        """The places whose stays may be shown."""
        known = self.table.inputs.places.countable
        if self.venue.places_key == self.table.inputs.places_key:
            return known
        current = places_of(self.runtime, self.venue) or Places(items=[])
        marked = {then for then, now in known.sharing_sensors(current) if current.is_sensitive[now]}
        names = HiddenNames(current)
        shown = (p for n, p in enumerate(known.items) if n not in marked and not names.covers(p))
        return Places(items=list(shown))

    def partitions(self, wanted: pl.Expr, from_us: int = 0) -> Iterator[pl.DataFrame]:
        """Yield the wanted rows of STAYS by partition, of those that start after about `from_us`.

        The newest comes first, since it is the likeliest to be replaced meanwhile.
        """
        periods = range((from_us // DAY_US - 1) // PERIOD_DAYS, 1 << 31)
        for key in reversed(self.table.keys("stays", periods)):
            yield self.partition(key, wanted)

    def partition(self, key: str, wanted: pl.Expr | bool = True) -> pl.DataFrame:
        is_shown = pl.col("place_id").is_in(self.places.ids.implode()) & self.is_not_erased
        return self.runtime.store.read([key], lambda rows: rows.filter(wanted, is_shown))

    @property
    def is_not_erased(self) -> pl.Expr:
        return ~pl.col("visitor").is_in(self._erased.implode())

    @property
    def hides_places(self) -> bool:
        """Whether the table still has stays at a place that may no longer be shown."""
        return len(self.places.items) < len(self.table.inputs.places.countable.items)

    def hides_sensors(self, sensors: list[str]) -> np.ndarray:
        """Return whether each sensor is at a sensitive place, in the table or since."""
        hidden = self.table.inputs.places.hides(sensors)
        if self.venue.places_key != self.table.inputs.places_key:
            hidden |= (places_of(self.runtime, self.venue) or Places(items=[])).hides(sensors)
        return hidden

    def positions(self) -> pl.Expr:
        """Return the position in `places` of each row's `place_id`."""
        positions = pl.int_range(len(self.places.items), eager=True)
        return pl.col("place_id").replace_strict(self.places.ids, positions, return_dtype=pl.Int64)

    def read(self, wanted: pl.Expr) -> pl.DataFrame:
        return pl.concat([STAYS.to_frame(), *self.partitions(wanted)])

    def customers_with(self, wanted: pl.Expr, from_us: int = 0) -> pl.Series:
        """Return the ids of customers who have such a stay. See `partitions` for `from_us`."""
        visitors = [stays["visitor"].unique() for stays in self.partitions(wanted, from_us)]
        distinct = pl.concat([STAYS.to_frame()["visitor"], *visitors]).unique()
        return self.with_customer_ids(distinct.to_frame())["customer_id"].drop_nulls()

    def with_customer_ids(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Add each `visitor`'s `customer_id`, which is null for one who gets no predictions."""
        frame = frame.join(self._listed(), "visitor", "left", maintain_order="left")
        if settings_of(self.venue).consent == "everyone":
            return frame.with_columns(pl.col("customer_id").fill_null(as_text(frame["visitor"])))
        return frame

    def with_visitors(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Add each `customer_id`'s `visitor`. Someone unlisted is served under their pseudonym."""
        digits = pl.col("customer_id").str.extract("^v([0-9a-f]{16})$")
        unlisted = digits.str.to_integer(base=16, dtype=pl.UInt64)
        frame = frame.join(self._listed(), "customer_id", "left")
        return frame.with_columns(pl.col("visitor").fill_null(unlisted)).drop_nulls("visitor")

    def _listed(self) -> pl.DataFrame:
        listed = pl.DataFrame(schema={"visitor": pl.UInt64, "customer_id": pl.String})
        if not (key := self.venue.people_key):
            return listed
        return self.runtime.store.read(
            [key], lambda rows: rows.filter(IS_LISTED).select(listed.columns).unique("visitor")
        )

    def numbered(self, stays: pl.DataFrame) -> pl.DataFrame:
        """Add `visit` and `place` (a position in `places`) to whole visitors' sorted stays."""
        if self.hides_places:
            # Visits must not show where a stay that is now hidden began or joined them.
            stays = with_visit_starts(stays, self.settings.visit_gap_minutes, "visitor")
        return with_visit_numbers(stays, "visitor").with_columns(place=self.positions())


def is_being_migrated(venue: Row) -> bool:
    """Return True after an upgrade, until the venue's stays have been found again."""
    return bool(venue.result_job_id and not venue.stays_input)


def _still_migrating(connection: sa.Connection, venue_id: str) -> NotReadyError:
    started = active_jobs(venue_id, "catch-up").with_only_columns(jobs.c.created_at)
    return NotReadyError(
        "The stays are being found again after an upgrade. Predictions are served meanwhile.",
        wait_until=(connection.scalar(started) or 0) + _WAIT_SECONDS,
    )
