"""Withholding results that were made from something since hidden or erased.

Stays can be filtered as they are read, but totals and models cannot. They are withheld from the
moment of the change until a job, which is started here, has made them again.
"""

import time

import sqlalchemy as sa

from footpath.gateway.predictions.analyses import request_privacy_rerun
from footpath.gateway.venues.records import note_input, update_venue
from footpath.gateway.venues.tables import venues
from footpath.shared.errors import NotReadyError
from footpath.shared.schemas.api import ResultKind
from footpath.shared.storage.database import Database, Row
from footpath.shared.storage.tables import jobs

# For this long after the change, a request waits for the job. Most venues' jobs take less.
_WAIT_SECONDS = 20


def withhold(connection: sa.Connection, venue: Row, *, predictions: bool) -> None:
    """Withhold the findings, and the predictions too if asked. The venue must be locked."""
    number = note_input(connection, venue.id)
    marks = {"findings_withheld_to": number, "withheld_at": time.time()}
    if predictions:
        marks["predictions_withheld_to"] = number
    connection.execute(update_venue(venue.id).values(marks))
    request_privacy_rerun(connection, venue)


def why_withheld(database: Database, venue_id: str, kind: ResultKind) -> NotReadyError:
    """Return the error for a request that met withheld results."""
    own = sa.select(jobs.c.id, jobs.c.status, venues.c.withheld_at).join(venues)
    own = own.where(venues.c.id == venue_id, jobs.c.kind == "analysis")
    job = database.first(own.order_by(jobs.c.id.desc()).limit(1))
    message = (
        f"The {kind} are withheld until a job has made them again, because they came from "
        "something that has since been hidden or erased."
    )
    if job and job.status in ("failed", "cancelled"):
        return NotReadyError(
            f"{message} The last job did not succeed, and is tried again every ten minutes. An "
            f"admin can read why at /v1/jobs/{job.id}, and start another.",
            wait_until=0,
        )
    wait_until = job.withheld_at + _WAIT_SECONDS if job else 0
    return NotReadyError(f"{message} That job is under way.", wait_until)
