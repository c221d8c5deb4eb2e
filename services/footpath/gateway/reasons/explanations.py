"""Starting an explanation, and turning its outputs into a reply."""

import time

import polars as pl
import sqlalchemy as sa

from footpath.gateway.jobs.queue import active_jobs, add_job
from footpath.gateway.people.records import pseudonym_of
from footpath.gateway.predictions.feed import look_up
from footpath.gateway.predictions.published import reading_results
from footpath.gateway.reasons.plan import EXPLANATION, ExplanationRequest
from footpath.gateway.reasons.wording import Explainer
from footpath.gateway.venues.records import changing_venue
from footpath.shared.domain.people import read_people
from footpath.shared.errors import NotReadyError, UnavailableError
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.reasons import CustomerReasons, ExplanationOutput, WhatIfOutput
from footpath.shared.storage.database import Row
from footpath.shared.storage.tables import jobs
from footpath.shared.tasks.presence import absent_services
from footpath.shared.tasks.work import ACTIVE, JobContext

_MOST_AT_ONCE = 100
_SERVICES = {service for stage in EXPLANATION.stages for service in stage.services}
# Workers that start along with this gateway have reported by then.
_WORKERS_DUE_AT = time.monotonic() + 30


def start_explanation(runtime: Runtime, venue: Row, customer_id: str) -> str:
    """Return the new job's id, or raise as a lookup of this customer would."""
    look_up(runtime.database, venue.name, customer_id)
    if time.monotonic() > _WORKERS_DUE_AT and _SERVICES.intersection(
        absent_services(runtime.database)
    ):
        raise why_late(runtime)
    listed = read_people(runtime.store, venue.people_key, pl.col("customer_id") == customer_id)
    request = ExplanationRequest(visitor=pseudonym_of(runtime, venue, customer_id, listed))
    with changing_venue(runtime.database, venue.id) as (connection, _):
        if len(connection.execute(active_jobs(venue.id, EXPLANATION.kind)).all()) >= _MOST_AT_ONCE:
            raise UnavailableError(
                f"Reasons are being found for {_MOST_AT_ONCE} customers already. Try again shortly."
            )
        return add_job(connection, venue.id, EXPLANATION.kind, request)


def has_ended(runtime: Runtime, job_id: str) -> bool:
    active = sa.select(jobs.c.id).where(jobs.c.id == job_id, jobs.c.status.in_(ACTIVE))
    return not runtime.database.first(active)


def why_late(runtime: Runtime) -> UnavailableError:
    absent = ", ".join(absent_services(runtime.database))
    cause = f"these workers are not running: {absent}" if absent else "the workers are busy"
    return UnavailableError(f"The reasons cannot be found now, because {cause}.")


def collect_reasons(runtime: Runtime, venue: Row, customer_id: str, job_id: str) -> CustomerReasons:
    """Return an ended explanation's reasons, and delete it."""
    try:
        # The customer may have been erased, or a place hidden, in the meantime.
        look_up(runtime.database, venue.name, customer_id)
        job = runtime.database.first(jobs.select().filter_by(id=job_id))
        with reading_results(runtime, venue.id, "predictions") as published:
            model_version, facts = published.venue.result_job_id, published.report.attributes
        if job and job.spec and job.spec["model_job_id"] != model_version:
            raise NotReadyError("The models have just been replaced.", time.time() + 0.05)
        if not job or job.status != "succeeded":
            raise UnavailableError(f"The reasons could not be found. {job.error if job else ''}")
        done = JobContext(runtime, job)
        what_ifs = done.outputs("sessionizer.gather_what_ifs", WhatIfOutput)[0]
        found = done.outputs("attribute-classifier.explain", ExplanationOutput)[0].attributes
    finally:
        runtime.database.write(jobs.delete().filter_by(id=job_id))
    attributes = {
        name: Explainer(one, what_ifs, facts.get(name), done.spec).explain()
        for name, one in found.items()
    }
    return CustomerReasons(
        customer_id=customer_id, attributes=attributes, model_version=model_version
    )
