"""A venue's visits as the figures read them: an index of the stays table, kept in memory.

Partitions never change, so what is made of one is kept until a newer table drops it. Each has a
small summary, which says who first came when. Its block is made only when a query needs it. Both
are read through a `StayReader`, so they lack erased people and hidden places.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from cachetools import LRUCache

from footpath.gateway.stays.blocks import Block, Numbering
from footpath.gateway.stays.query import StayReader
from footpath.shared.domain.clock import days_of
from footpath.shared.domain.stay_table import PERIOD_DAYS, STAYS, Section
from footpath.shared.domain.stays import with_visit_starts
from footpath.shared.runtime import Runtime
from footpath.shared.storage.database import Row

NEVER = np.iinfo(np.int32).max
# A year of ten million stays takes about 250 MB of blocks and 60 MB of history.
_BLOCKS_BYTES, _HISTORIES_BYTES = 330 << 20, 130 << 20


class _SharedCache:
    """Keeps what was used last, up to a size in bytes, for all threads and venues."""

    def __init__(self, most_bytes: int) -> None:
        self._lock = threading.Lock()
        # One item of any size fits, in place of all the others.
        self._items: LRUCache = LRUCache(most_bytes, lambda item: min(item.size(), most_bytes))

    def get(self, key: Hashable) -> Any:
        with self._lock:
            return self._items.get(key)

    def put(self, key: Hashable, item: Any) -> None:
        with self._lock:
            self._items[key] = item

    def drop(self, key: Hashable) -> None:
        with self._lock:
            self._items.pop(key, None)

    def clear(self) -> None:
        with self._lock:
            self._items.clear()


_blocks, _histories = _SharedCache(_BLOCKS_BYTES), _SharedCache(_HISTORIES_BYTES)


@dataclass
class _Summary:
    """What is kept of every partition of stays."""

    # The numbers of those whose visits start in it, and the day of each one's first.
    visitors: np.ndarray
    first_days: np.ndarray
    visits_by_day: dict[int, int]
    # The day on which its last stay ends.
    last_day: int
    # Its stays whose visits started in an earlier period, with that `period`.
    overflow: pl.DataFrame


class History:
    """One state of a venue's table. It takes over what still holds of an `earlier` one."""

    def __init__(self, reader: StayReader, earlier: History | None = None) -> None:
        self.reader, self.places, self.zone = reader, reader.places, reader.settings.zone
        self._rules = (reader.venue.last_purge, self.zone, tuple(self.places.ids))
        if earlier and (earlier._rules != self._rules or earlier._is_mostly_expired()):
            earlier._drop_blocks(keep=set())
            earlier = None
        # Blocks are shared with the histories that have the same token, and so the same numbers.
        self._token: object = earlier._token if earlier else object()
        self.numbering: Numbering = earlier.numbering if earlier else Numbering.empty()
        keys = {partition.key for partition in reader.table.partitions}
        inherited = earlier._by_partition.copy() if earlier else {}
        self._by_partition: dict[str, Any] = {
            key: inherited[key] for key in keys & inherited.keys()
        }
        stays = (one for one in reader.table.partitions if one.section == "stays")
        self._keys = dict(sorted((one.period, one.key) for one in stays))
        self._summaries: dict[int, _Summary] = {}
        for period, key in self._keys.items():
            if key not in self._by_partition:
                self._by_partition[key] = self._summarise(period)
            self._summaries[period] = self._by_partition[key]
        self._made: dict[Callable, Any] = {}
        if earlier:
            earlier._drop_blocks(keep=set(self._block_keys.values()))

    def size(self) -> int:
        summaries = sum(8 * len(one.visitors) for one in self._summaries.values())
        table = self.reader.table
        return 100_000 + summaries + 16 * len(self.numbering) + 60 * table.rows("sensor_days")

    @cached_property
    def first_day(self) -> np.ndarray:
        """By a visitor's number: the day of their first visit, or NEVER."""
        days = np.full(len(self.numbering), NEVER, np.int32)
        for summary in reversed(self._summaries.values()):
            days[summary.visitors] = summary.first_days
        return days

    @cached_property
    def visits_by_day(self) -> dict[int, int]:
        return {day: n for one in self._summaries.values() for day, n in one.visits_by_day.items()}

    def once[Made](self, make: Callable[[History], Made]) -> Made:
        """Return what a function makes of this history. It is kept for later calls."""
        if make not in self._made:
            self._made[make] = make(self)
        return self._made[make]

    def section(
        self, name: Section, query: Callable[[pl.LazyFrame], pl.LazyFrame]
    ) -> list[pl.DataFrame]:
        """Return a small result for each partition of a section. A section has only one query."""
        keys = self.reader.table.keys(name)
        for key in keys:
            if key not in self._by_partition:
                self._by_partition[key] = self.reader.runtime.store.read([key], query)
        return [self._by_partition[key] for key in keys]

    def periods(self, days: range) -> list[int]:
        """Return the periods that have some of these days, and some visit."""
        first, last = days.start // PERIOD_DAYS, (days.stop - 1) // PERIOD_DAYS
        return [period for period in self._keys if days and first <= period <= last]

    def reaches(self, period: int, day: int) -> bool:
        """Return whether a visit that starts in a period may go on until this day."""
        return self._last_ends[period] >= day

    @cached_property
    def _last_ends(self) -> dict[int, int]:
        """By period: a day by which all its visits have ended."""
        return {
            period: max(
                self._summaries[one].last_day
                for one in [period, *self._overflowing.get(period, ())]
            )
            for period in self._summaries
        }

    def blocks(self, days: range) -> Iterator[tuple[int, Block]]:
        for period in self.periods(days):
            if not (block := _blocks.get(key := self._block_keys[period])):
                is_new = self.first_day // PERIOD_DAYS == period
                block = Block.of(self.stays_of_visits(period), self.numbering, is_new, self.zone)
                _blocks.put(key, block)
            yield period, block

    def stays_of_visits(self, period: int) -> pl.DataFrame:
        """Return the stays of the visits that start in a period, in order, with their `place`."""
        own = self._with_periods(self._keys[period]).filter(period=period)
        stays = pl.concat([own, self._overflow(period)]).sort("visitor", "start_us")
        return stays.with_columns(place=self.reader.positions())

    def _with_periods(self, key: str) -> pl.DataFrame:
        """Read a partition's stays, with the `visit_day` and the `period` of their visits."""
        stays, gap = self.reader.partition(key), self.reader.settings.visit_gap_minutes
        if self.reader.hides_places:
            stays = with_visit_starts(stays.sort("visitor", "start_us"), gap, "visitor")
        day = days_of(stays["visit_start_us"].to_numpy(), self.zone).astype(np.int32)
        return stays.with_columns(visit_day=day, period=day // PERIOD_DAYS)

    def _summarise(self, period: int) -> _Summary:
        stays = self._with_periods(self._keys[period])
        visits = stays.filter(pl.col("start_us") == pl.col("visit_start_us"))
        firsts = visits.group_by("visitor").agg(pl.min("day")).sort("visitor")
        self.numbering = self.numbering.including(firsts["visitor"].to_numpy())
        return _Summary(
            visitors=self.numbering.of(firsts["visitor"]),
            first_days=firsts["day"].to_numpy(),
            visits_by_day=dict(visits["day"].value_counts().rows()),
            last_day=int(days_of(stays["end_us"].top_k(1).to_numpy(), self.zone).max(initial=0)),
            overflow=stays.filter(pl.col("period") < period),
        )

    @cached_property
    def _overflowing(self) -> dict[int, list[int]]:
        """By period: the later periods that hold stays of its visits."""
        later = defaultdict(list)
        for period, summary in self._summaries.items():
            for earlier in np.unique(summary.overflow["period"].to_numpy()).tolist():
                later[earlier].append(period)
        return later

    def _overflow(self, period: int) -> pl.DataFrame:
        nothing = STAYS.to_frame().with_columns(
            visit_day=pl.lit(0, pl.Int32), period=pl.lit(0, pl.Int32)
        )
        later = (self._summaries[one].overflow for one in self._overflowing.get(period, ()))
        return pl.concat([nothing, *later]).filter(period=period)

    @cached_property
    def _block_keys(self) -> dict[int, Hashable]:
        """By period: all that its block depends on."""
        keys: dict[int, Hashable] = {}
        for period, summary in self._summaries.items():
            is_new = self.first_day[summary.visitors] == summary.first_days
            overflow = (
                self._overflow(period).hash_rows().sum() if period in self._overflowing else 0
            )
            keys[period] = (self._token, self._keys[period], overflow, hash(is_new.tobytes()))
        return keys

    def _drop_blocks(self, keep: set[Hashable]) -> None:
        for key in set(self._block_keys.values()) - keep:
            _blocks.drop(key)

    def _is_mostly_expired(self) -> bool:
        return 2 * int((self.first_day == NEVER).sum()) > len(self.numbering)


def forget_blocks() -> None:
    """Free the memory of every venue's blocks. Each is made again when a query needs it."""
    _blocks.clear()


def history_of(reader: StayReader) -> History:
    """Return the history of a reader's table."""
    history = History(reader, _histories.get(reader.venue.id))
    _histories.put(reader.venue.id, history)
    return history


def current_history(runtime: Runtime, venue: Row) -> History:
    """Return a history that is at least as new as this row of the venue."""
    if (kept := _histories.get(venue.id)) and kept.reader.runtime is runtime:
        then = kept.reader.venue
        now = (venue.stays_input, venue.last_purge, venue.places_key)
        if (kept.reader.table.inputs.number, then.last_purge, then.places_key) == now:
            return kept
    return history_of(StayReader.open(runtime, venue.id))
