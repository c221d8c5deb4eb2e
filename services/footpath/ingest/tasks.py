"""The ingest service's tasks: reading uploads into parts, and rewriting parts."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import islice

import polars as pl
from celery import shared_task

from footpath.ingest.fields import sighting_fields
from footpath.ingest.files import read_cells, read_piece_cells, settle_date_order
from footpath.ingest.rewriting import rewrite_group
from footpath.ingest.rows import clean
from footpath.shared.domain.sightings import MAX_UPLOAD_BYTES, write_part
from footpath.shared.reading import text_files
from footpath.shared.reading.containers import kind_of, unpacked
from footpath.shared.schemas.settings import DateOrder
from footpath.shared.schemas.sightings import (
    IngestOutput,
    IngestRequest,
    IngestSummary,
    PieceRequest,
    RewriteOutput,
    RewriteRequest,
)
from footpath.shared.tasks.work import LeasedTask, Work

_GLANCE_BYTES = 1 << 16


def _store(
    work: Work, blocks: Iterable[pl.DataFrame], date_order: DateOrder | None
) -> IngestOutput:
    sensor, pseudonyms = work.job.request["sensor"], work.runtime.pseudonyms(work.job.venue_id)
    summaries, parts = [], []
    for cells in blocks:
        sightings, summary = clean(cells, pseudonyms, work.job.id, sensor, date_order)
        summaries.append(summary)
        if sightings.height:
            parts.append(write_part(work.store, work.job.venue_id, sightings, work.job.id))
    return IngestOutput(summary=IngestSummary.total(summaries), parts=parts)


@shared_task(base=LeasedTask, name="ingest.read")
def read(work: Work) -> IngestOutput:
    """Read an upload or, if it is a large text file, cut it into pieces for other tasks."""
    columns = IngestRequest(**work.job.request).columns
    piece_bytes = work.runtime.settings.piece_bytes
    fields, order = sighting_fields(columns), columns.date_order
    with ExitStack() as opened:
        raw = opened.enter_context(work.store.reader(work.files.raw))
        file = opened.enter_context(unpacked(raw, MAX_UPLOAD_BYTES))
        kind, pieces = kind_of(file), []
        if kind == "text" and file is raw:
            file = opened.enter_context(text_files.with_plain_lines(file))
            pieces = text_files.cut(file, fields, piece_bytes) if file is raw else []
        # Given a file that is not on this machine's disk, polars would read it all at once.
        source = work.store.scan([work.files.raw]) if kind == "parquet" and file is raw else file

        def blocks() -> Iterator[pl.DataFrame]:
            return read_cells(source, kind, fields, piece_bytes)

        if len(pieces) > 1:
            glance = pieces[0].model_copy(update={"end": pieces[0].start + _GLANCE_BYTES})
            order = order or settle_date_order(read_piece_cells(file, glance, fields), blocks)
            return IngestOutput(
                pieces=[PieceRequest(piece=piece, date_order=order) for piece in pieces],
                lines=pieces[0].dialect.lines_before_data + 1,
            )
        first = list(islice(blocks(), 2))
        if len(first) < 2:
            return _store(work, first, order)
        order = order or settle_date_order(first[0], blocks)
        del first
        return _store(work, blocks(), order)


@shared_task(base=LeasedTask, name="ingest.read_piece")
def read_piece(work: Work) -> IngestOutput:
    fields = sighting_fields(IngestRequest(**work.job.request).columns)
    request = PieceRequest(**work.arguments)
    with work.store.reader(work.files.raw) as file:
        cells = read_piece_cells(file, request.piece, fields)
    output = _store(work, [cells], request.date_order)
    return output.model_copy(update={"lines": cells["line"][-1] + 1})


@shared_task(base=LeasedTask, name="ingest.rewrite")
def rewrite(work: Work) -> RewriteOutput:
    """Delete purged sightings from some parts, and merge small ones."""
    request = RewriteRequest(**work.arguments)
    groups = (rewrite_group(work.store, work.files, keys, request) for keys in request.groups)
    return RewriteOutput(groups=[group for group in groups if group])
