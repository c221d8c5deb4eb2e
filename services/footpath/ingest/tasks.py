from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import islice

import polars as pl
from celery import shared_task

from footpath.ingest import text_files
from footpath.ingest.fields import sighting_fields
from footpath.ingest.files import read_cells, read_parquet_cells, settle_date_order
from footpath.ingest.rows import clean
from footpath.shared.domain.sightings import MAX_UPLOAD_BYTES, write_part
from footpath.shared.reading.containers import kind_of, unpacked
from footpath.shared.schemas.settings import DateOrder
from footpath.shared.schemas.tasks import IngestOutput, IngestRequest, IngestSummary
from footpath.shared.tasks.work import LeasedTask, Output, Work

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
def read(work: Work) -> Output:
    """Read an upload or, if it is a large text file, cut it into pieces for other tasks."""
    columns = IngestRequest(**work.job.request).columns
    piece_bytes = work.runtime.settings.piece_bytes
    fields, order = sighting_fields(columns), columns.date_order
    with ExitStack() as opened:
        raw = opened.enter_context(work.store.reader(work.files.raw))
        file = opened.enter_context(unpacked(raw, MAX_UPLOAD_BYTES))
        if (kind := kind_of(file)) == "text":
            file = opened.enter_context(text_files.with_plain_lines(file))

        def blocks() -> Iterator[pl.DataFrame]:
            if kind != "parquet":
                return read_cells(file, kind, fields, piece_bytes)
            # Given a file that is not on this machine's disk, polars would read it all at once.
            table = work.store.scan([work.files.raw]) if file is raw else pl.scan_parquet(file)
            return read_parquet_cells(table, fields)

        pieces = text_files.cut(file, fields, piece_bytes) if kind == "text" and file is raw else []
        if len(pieces) > 1:
            glance = pieces[0].model_copy(update={"end": pieces[0].start + _GLANCE_BYTES})
            order = order or settle_date_order(text_files.read_piece(file, glance, fields), blocks)
            return IngestOutput(
                pieces=[{"piece": piece.model_dump(), "date_order": order} for piece in pieces],
                lines=pieces[0].dialect.lines_before_data + 1,
            ).model_dump()
        first = list(islice(blocks(), 2))
        if len(first) < 2:
            return _store(work, first, order).model_dump()
        order = order or settle_date_order(first[0], blocks)
        del first
        return _store(work, blocks(), order).model_dump()


@shared_task(base=LeasedTask, name="ingest.read_piece")
def read_piece(work: Work) -> Output:
    fields = sighting_fields(IngestRequest(**work.job.request).columns)
    with work.store.reader(work.files.raw) as file:
        cells = text_files.read_piece(file, text_files.Piece(**work.arguments["piece"]), fields)
    output = _store(work, [cells], work.arguments["date_order"])
    return output.model_copy(update={"lines": cells["line"][-1] + 1}).model_dump()
