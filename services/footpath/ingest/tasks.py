"""The ingest service's tasks: reading uploads into parts, and rewriting parts."""

from contextlib import suppress
from functools import partial
from itertools import chain, islice

import polars as pl
from celery import shared_task

from footpath.ingest.rewriting import rewrite_group
from footpath.shared.domain.places import Places
from footpath.shared.domain.sightings import write_part
from footpath.shared.reading import text_files
from footpath.shared.schemas.sightings import (
    IngestOutput,
    IngestRequest,
    IngestSummary,
    Part,
    PieceRequest,
    RewriteOutput,
    RewriteRequest,
)
from footpath.shared.sighting_files.field_cells import name_fields, positions_of
from footpath.shared.sighting_files.fields import sighting_fields
from footpath.shared.sighting_files.reader import read_sources
from footpath.shared.sighting_files.rows import Cleaner
from footpath.shared.sighting_files.sources import SightingsFile, Source
from footpath.shared.tasks.work import LeasedTask, Work

_LEAST_ROWS_A_PART = 300_000
# The form of the cells of each field that is quicker to read as whole numbers.
_WHOLE_NUMBERS = {"time": r"^1\d{9}(\d{3})?$", "rssi": r"^-\d+$", "dwell": r"^\d+$"}


class _PartWriter:
    """Stores blocks of sightings, and joins small ones."""

    def __init__(self, work: Work) -> None:
        self._work = work
        self._waiting: list[pl.DataFrame] = []
        self._parts: list[Part] = []

    def add(self, sightings: pl.DataFrame) -> None:
        self._waiting.append(sightings)
        if sum(map(len, self._waiting)) >= _LEAST_ROWS_A_PART:
            self.finish()

    def finish(self) -> list[Part]:
        """Store what is waiting, and return all the parts so far."""
        store, job = self._work.store, self._work.job
        if any(map(len, self._waiting)):
            self._parts.append(write_part(store, job.venue_id, pl.concat(self._waiting), job.id))
        self._waiting = []
        return self._parts


def _cleaner(work: Work, request: IngestRequest) -> Cleaner:
    places = None
    # The places file may have been replaced since the upload.
    with suppress(FileNotFoundError):
        if request.places_key:
            places = Places.model_validate_json(work.store.get(request.places_key))
    return Cleaner(request, work.runtime.pseudonyms(work.job.venue_id), work.job.id, places)


@shared_task(base=LeasedTask, name="ingest.read")
def read(work: Work) -> IngestOutput:
    """Read an upload or, if it is a large text file, cut it into pieces for other tasks."""
    request, key = IngestRequest(**work.job.request), work.files.raw
    sources = SightingsFile(
        partial(work.store.reader, key),
        request,
        work.runtime.settings.piece_bytes,
        scan=partial(work.store.scan, [key]),
    ).sources()
    first = list(islice(sources, 1))
    if first and (pieces := _as_pieces(first[0])):
        return pieces
    writer = _PartWriter(work)
    summary = read_sources(chain(first, sources), _cleaner(work, request), writer.add)
    return IngestOutput(summary=summary, parts=writer.finish())


def _as_pieces(source: Source) -> IngestOutput | None:
    table, reading = source.stored_text, source.reading
    if not table or len(pieces := table.cut()) < 2:
        return None
    uses = [position for positions in reading.columns.values() for position in positions]
    integers = [
        positions[0]
        for field, form in _WHOLE_NUMBERS.items()
        if len(positions := reading.columns.get(field, [])) == 1 == uses.count(positions[0])
        and table.sample[str(positions[0])].str.contains(form).all()
    ]
    for piece in pieces:
        piece.dialect.integers = integers
    return IngestOutput(
        summary=IngestSummary(understood=source.understood),
        pieces=[PieceRequest(piece=piece, reading=reading) for piece in pieces],
        lines=table.dialect.lines_before_data + 1,
    )


@shared_task(base=LeasedTask, name="ingest.read_piece")
def read_piece(work: Work) -> IngestOutput:
    request, own = IngestRequest(**work.job.request), PieceRequest(**work.arguments)
    with work.store.reader(work.files.raw) as file:
        slices = text_files.read_piece(file, own.piece, positions_of(own.reading))
        block = pl.concat(slices, how="vertical_relaxed")
    cells = name_fields(block, own.reading, sighting_fields(request.columns))
    sightings, summary = _cleaner(work, request).clean(cells, own.reading)
    writer = _PartWriter(work)
    writer.add(sightings)
    return IngestOutput(summary=summary, parts=writer.finish(), lines=block["line"][-1] + 1)


@shared_task(base=LeasedTask, name="ingest.rewrite")
def rewrite(work: Work) -> RewriteOutput:
    """Delete purged sightings from some parts, and merge small ones."""
    request = RewriteRequest(**work.arguments)
    groups = (rewrite_group(work.store, work.files, keys, request) for keys in request.groups)
    return RewriteOutput(groups=[group for group in groups if group])
