"""The tables of sightings in an upload, each with all that is needed to read it decided."""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePosixPath
from typing import IO

import polars as pl

from footpath.shared.domain.sightings import (
    MAX_UPLOAD_BYTES,
    NO_RECORDS,
    settings_needed,
    signal_counts,
)
from footpath.shared.questions import OpenQuestionsError, Question
from footpath.shared.reading.blocks import Table
from footpath.shared.reading.containers import naming, unpack
from footpath.shared.reading.date_order import find_order, has_open_order
from footpath.shared.reading.header import Fields, describe_columns
from footpath.shared.reading.tables import OpenFile, open_file
from footpath.shared.reading.text_files import TextTable
from footpath.shared.reading.times import read_times, unknown_zone
from footpath.shared.schemas.api import Understood
from footpath.shared.schemas.settings import DateOrder
from footpath.shared.schemas.sightings import IngestRequest, IngestSummary, Reading
from footpath.shared.sighting_files import captures, payloads
from footpath.shared.sighting_files.choosing import Chooser
from footpath.shared.sighting_files.field_cells import name_fields, positions_of
from footpath.shared.sighting_files.fields import sighting_fields
from footpath.shared.sighting_files.rows import time_rules

MAX_PARQUET_ROWS = 2_000_000_000
# Fields that only help to read others, and that a receipt does not list.
_UNLISTED = ("record_kind", "updated", "received", "delay")


@dataclass
class Source:
    """A table, a capture or a file of posts. It can be read until the next source is asked for."""

    # Its file in an archive, and its sheet in a workbook.
    part: str
    reading: Reading
    understood: Understood
    # Yields blocks of cells with a column for each field.
    blocks: Callable[[], Iterator[pl.DataFrame]]
    # Such a block of its first rows, if it is a table.
    sample: pl.DataFrame | None = None
    questions: list[Question] = field(default_factory=list)
    # The table, if it is the stored file itself, whose pieces other tasks can read.
    stored_text: TextTable | None = None


@dataclass
class SightingsFile:
    open: Callable[[], AbstractContextManager[IO[bytes]]]
    request: IngestRequest
    block_bytes: int
    max_bytes: int = MAX_UPLOAD_BYTES
    # Scans the file as Parquet, without fetching all of it.
    scan: Callable[[], pl.LazyFrame] | None = None

    def sources(self) -> Iterator[Source]:
        """Yield each source, or raise OpenQuestionsError with all that one leaves open."""
        date_order = self.request.columns.date_order
        for source in self._sources():
            times = _written_times(source.sample)
            if not date_order and has_open_order(times):
                try:
                    date_order = self._settle_date_order()
                except OpenQuestionsError as refusal:
                    source.questions += refusal.questions
            source.reading.date_order = date_order
            source.questions += self._ask_for_zone(source, times)
            if source.questions:
                with naming(source.part):
                    raise OpenQuestionsError(source.questions + self._ask_for_settings(source))
            yield source

    def _sources(self) -> Iterator[Source]:
        with self.open() as stored:
            for name, file in unpack(stored, self.max_bytes):
                ascii_bytes = self.request.ascii_bytes if file is stored else 0
                with naming(name), open_file(file, self.request.encoding, ascii_bytes) as opened:
                    if opened.kind == "parquet" and file is stored and self.scan:
                        opened.scan = self.scan()
                    for source in self._sources_in(opened, name):
                        if opened.content is not stored:
                            source.stored_text = None
                        source.understood.encoding = opened.encoding
                        source.understood.notes += opened.notes
                        yield source

    def _sources_in(self, file: OpenFile, name: str) -> Iterator[Source]:
        if file.kind in ("pcap", "pcapng"):
            read = captures.pcap_packets if file.kind == "pcap" else captures.pcapng_packets
            source = Source(
                name,
                Reading(header=[], columns={}),
                Understood(layout="Wi-Fi capture"),
                lambda: captures.read_capture(read(file.content)),
            )
            self._name_the_sensor(source, name)
            yield source
        elif file.kind == "json" and (vendor := payloads.vendor_of_file(file.content)):
            understood = Understood(layout=payloads.LAYOUT_NAMES[vendor])
            posts = partial(payloads.read_posts, file.content, self.block_bytes // 4)
            yield Source(name, Reading(header=[], columns={}), understood, posts)
        else:
            yield from self._tables_in(file, name)

    def _tables_in(self, file: OpenFile, name: str) -> Iterator[Source]:
        fields, earlier = sighting_fields(self.request.columns), None
        for table in file.tables(fields, self.block_bytes, MAX_PARQUET_ROWS):
            part = "/".join(filter(None, [name, table.sheet]))
            with naming(table.sheet):
                chooser = Chooser(table, fields)
            # Records that follow others keep their columns, and may only add some.
            continues = earlier is not None and not table.sheet
            columns = (
                chooser.columns | earlier.columns if earlier and continues else chooser.columns
            )
            reading = Reading(header=table.header, columns=columns)
            source = _table_as_source(part, table, reading, fields)
            source.understood.layout = chooser.layout.name if chooser.layout else None
            source.questions = [] if continues else chooser.questions
            source.understood.notes += chooser.unused_times()
            if "sensor" not in columns and not chooser.is_quiet:
                self._name_the_sensor(source, name, chooser.ask_for_sensor())
            earlier = reading
            yield source
        if earlier is None and file.kind == "json":
            yield Source(
                name,
                Reading(header=[], columns={}),
                Understood(notes=[NO_RECORDS]),
                lambda: iter([]),
            )

    def _name_the_sensor(self, source: Source, name: str, doubt: Question | None = None) -> None:
        """Give a sensor to a source that has no column for it: the one asked for, or its folder."""
        request = self.request
        sensor = request.sensor or PurePosixPath(name).parent.name or request.folder
        if doubt and not request.sensor:
            source.questions.append(doubt)
        elif not sensor and not request.columns.sensor:
            text = (
                "No column for sensor. Name the sensor that heard this file (--sensor, or sensor= "
                "in the URL), or name the column."
            )
            source.questions.append(Question(text, "columns.sensor", "NAME"))
        source.reading.sensor = sensor
        source.understood.notes.append(f"With no column for it, the sensor is {sensor!r}.")

    def _settle_date_order(self) -> DateOrder | None:
        """Return the order of dates like 01/02/2026. Any one day in the upload may tell."""
        days = [
            _written_times(cells).str.replace(r"\d{1,2}[:h]\d\d[\d:.]*", "00:00").unique()
            for source in self._sources()
            if "time" in source.reading.columns
            for cells in source.blocks()
        ]
        is_american = (self.request.timezone or "").startswith(("America/", "US/"))
        return find_order(pl.concat(days).unique(), likeliest="mdy" if is_american else "dmy")

    def _ask_for_zone(self, source: Source, times: pl.Series) -> list[Question]:
        zone = unknown_zone(times, time_rules(source.reading, self.request))
        if not zone or "received" in source.reading.columns:
            return []
        shown = zone.upper() if re.fullmatch("[a-z]{2,5}", zone) else "a zone given by name"
        if venue_zone := self.request.timezone:
            text = (
                f"The times are in {shown}, which is not one of {venue_zone}. "
                "Say which zone it is, by a name such as America/New_York."
            )
            return [Question(text, "columns.timezone", "AREA/CITY")]
        text = (
            f"The times are in {shown}, so the venue's time zone is needed. Pass --timezone, or "
            "make it a setting."
        )
        return [Question(text, "timezone", "Europe/Paris")]

    def _ask_for_settings(self, source: Source) -> list[Question]:
        """Return what the first rows would need next. Alone, this refuses no upload."""
        if source.sample is None:
            return []
        summary = IngestSummary()
        if "rssi" in source.sample:
            signals = source.sample.select(pl.col("rssi").cast(pl.Float32, strict=False))
            summary = IngestSummary(**signal_counts(signals))
        if "time" in source.sample:
            rules = time_rules(source.reading, self.request)
            times = read_times(source.sample["time"], rules._replace(date_order="dmy"))
            summary.local_times = int(times["local"].sum())
        needed = settings_needed(summary, self.request.timezone, self.request.rssi_scale)
        asked = {question.setting for question in source.questions}
        return [question for question in needed if question.setting not in asked]


def _table_as_source(part: str, table: Table, reading: Reading, fields: Fields) -> Source:
    def blocks() -> Iterator[pl.DataFrame]:
        return (name_fields(block, reading, fields) for block in table.read(positions_of(reading)))

    listed = {name: found for name, found in reading.columns.items() if name not in _UNLISTED}
    return Source(
        part,
        reading,
        Understood(columns=describe_columns(table.header, listed)),
        blocks,
        name_fields(table.sample, reading, fields),
        stored_text=table if isinstance(table, TextTable) else None,
    )


def _written_times(cells: pl.DataFrame | None) -> pl.Series:
    """Return a block's times that are text, and not plainly ISO 8601 or a number."""
    if cells is None or cells.schema.get("time") != pl.String:
        return pl.Series("time", [], pl.String)
    times = cells["time"].drop_nulls()
    return times.filter(~times.str.contains(r"^(?:\d{4}-[\d:.TZ +-]+|[\d.]+)$"))
