"""Describing a venue: what it holds, and whether all that it accepted has taken effect."""

import time

import sqlalchemy as sa

from footpath.gateway.jobs.queue import active_jobs, last_ended_job
from footpath.gateway.sightings.parts import stored_sightings
from footpath.gateway.sightings.tables import pushes
from footpath.gateway.sightings.uploads import uploads_being_read
from footpath.gateway.venues.records import hidden_names, settings_of, withheld_results
from footpath.gateway.venues.tables import venues
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.api import Venue
from footpath.shared.storage.database import Row
from footpath.shared.storage.tables import jobs, tasks
from footpath.shared.tasks.presence import absent_services
from footpath.shared.tasks.work import ACTIVE

# A worker may take this long to start, so a shorter wait for one is no problem.
_START_UP_SECONDS = 20


def describe_venues(runtime: Runtime, only: str | None) -> list[Venue]:
    """Return every venue by name, or only the one with this name."""
    query = venues.select().where(*[venues.c.name == only] if only else []).order_by(venues.c.name)
    absent = absent_services(runtime.database)
    with runtime.database.snapshot() as connection:
        return [
            _describe(runtime, connection, venue, absent)
            for venue in connection.execute(query).all()
        ]


def _describe(runtime: Runtime, connection: sa.Connection, venue: Row, absent: list[str]) -> Venue:
    settings, pending = settings_of(venue), _pending_jobs(connection, venue)
    problem = _failure(connection, venue, pending) or _lack_of_workers(
        connection, venue, pending, absent
    )
    if not problem and venue.stays_input == venue.last_input:
        problem = venue.problem
    if settings.patterns.named or problem:
        hidden = hidden_names(runtime, venue)
        settings, problem = hidden.strip_settings(settings), problem and hidden.mask_error(problem)
    return Venue(
        name=venue.name,
        settings=settings,
        places=venue.places and venue.places["places"],
        customers=venue.people and venue.people["customers"],
        ignored_devices=venue.ignored_devices,
        sightings=connection.scalar(stored_sightings(venue.id)),
        model_version=venue.result_job_id,
        up_to_date=not pending and not problem,
        problem=problem,
        withheld=withheld_results(venue),
    )


def _pending_jobs(connection: sa.Connection, venue: Row) -> list[str]:
    """Return the kinds of job that must still succeed for the venue to be up to date."""
    has_pushes = connection.scalar(sa.select(pushes.c.id).filter_by(venue_id=venue.id).limit(1))
    is_needed = {
        "ingest": connection.scalar(uploads_being_read(venue.id).limit(1)),
        "catch-up": has_pushes or venue.stays_input < venue.last_input,
        "rescoring": venue.result_job_id and venue.scored_input < venue.last_input,
        "analysis": withheld_results(venue),
    }
    return [kind for kind, needed in is_needed.items() if needed]


def _failure(connection: sa.Connection, venue: Row, pending: list[str]) -> str | None:
    # A refused upload was not accepted, so it holds nothing up.
    for kind in (kind for kind in pending if kind != "ingest"):
        last = last_ended_job(connection, venue.id, kind)
        if last and last.error and not connection.scalar(active_jobs(venue.id, kind)):
            return last.error
    return None


def _lack_of_workers(
    connection: sa.Connection, venue: Row, pending: list[str], absent: list[str]
) -> str | None:
    if not pending or not absent:
        return None
    waiting = (
        sa.select(tasks.c.service)
        .join(jobs)
        .where(
            jobs.c.venue_id == venue.id,
            jobs.c.status.in_(ACTIVE),
            jobs.c.created_at < time.time() - _START_UP_SECONDS,
            tasks.c.status.in_(("pending", "queued")),
            tasks.c.service.in_(absent),
        )
    )
    service = connection.scalar(waiting.limit(1))
    return service and f"No {service} worker is running. Start one with: footpath worker {service}"
