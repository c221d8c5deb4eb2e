"""Reading an upload from start to end."""

from collections.abc import Callable, Iterable
from itertools import groupby

import polars as pl

from footpath.shared.domain.places import Places
from footpath.shared.domain.pseudonyms import Pseudonyms
from footpath.shared.domain.sightings import check_mostly_readable, settings_needed
from footpath.shared.questions import describe_questions
from footpath.shared.reading.containers import naming
from footpath.shared.schemas.api import SightingsReceipt
from footpath.shared.schemas.sightings import IngestSummary
from footpath.shared.sighting_files.rows import Cleaner
from footpath.shared.sighting_files.sources import SightingsFile, Source


def read_sources(
    sources: Iterable[Source], cleaner: Cleaner, keep: Callable[[pl.DataFrame], object]
) -> IngestSummary:
    """Hand each block of sightings to `keep`, and return what was found."""
    totals = []
    for part, own in groupby(sources, lambda source: source.part):
        total = IngestSummary()
        for source in own:
            summaries = [total, IngestSummary(understood=source.understood)]
            with naming(part):
                for cells in source.blocks():
                    sightings, summary = cleaner.clean(cells, source.reading)
                    summaries.append(summary)
                    keep(sightings)
            total = IngestSummary.total(summaries)
        # Each file of an archive, and each sheet, is judged alone.
        if part and total.rows_read:
            with naming(part):
                check_mostly_readable(total)
        totals.append(total.of_file(part) if part else total)
    return IngestSummary.total(totals)


def inspect(file: SightingsFile, places: Places | None = None) -> SightingsReceipt:
    """Return the receipt that an upload would get, or refuse it likewise. Nothing is kept."""
    request = file.request
    cleaner = Cleaner(request, Pseudonyms(b"", ""), "inspection", places)
    summary = read_sources(file.sources(), cleaner, keep=lambda _: None)
    check_mostly_readable(summary)
    receipt = summary.receipt()
    if questions := settings_needed(summary, request.timezone, request.rssi_scale):
        receipt.notes.append(describe_questions(questions))
    return receipt
