from celery import shared_task

from footpath.ingest.rows import clean, sighting_fields
from footpath.ingest.text_files import read_text
from footpath.shared.messages import IngestOutput, IngestRequest, IngestSummary
from footpath.shared.sightings import write_part
from footpath.shared.work import LeasedTask, Output, Work


@shared_task(base=LeasedTask, name="ingest.read")
def read(work: Work) -> Output:
    request = IngestRequest.model_validate(work.job.request)
    pseudonyms = work.runtime.pseudonyms(work.job.venue_id)
    fields = sighting_fields(request.columns)
    summaries, parts = [], []
    with work.store.reader(work.files.raw) as file:
        for cells in read_text(file, fields, work.runtime.settings.piece_bytes):
            sightings, summary = clean(
                cells, pseudonyms, work.job.id, request.sensor, request.columns.date_order
            )
            summaries.append(summary)
            if sightings.height:
                parts.append(write_part(work.store, work.job.venue_id, sightings))
    return IngestOutput(summary=IngestSummary.total(summaries), parts=parts).model_dump()
