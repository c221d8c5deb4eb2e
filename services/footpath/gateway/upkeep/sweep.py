"""Removing what nothing refers to any more: the leftovers of jobs and crashes, and old rows."""

import time

import sqlalchemy as sa

from footpath.gateway.access.tables import audit
from footpath.gateway.jobs.isolation import isolated
from footpath.gateway.predictions.tables import customers
from footpath.gateway.sightings.tables import parts
from footpath.gateway.stays.tables import stay_changes
from footpath.gateway.venues.pins import keys_in_use
from footpath.gateway.venues.records import lock_venue, update_venue
from footpath.gateway.venues.tables import pins, venues
from footpath.shared.runtime import Runtime
from footpath.shared.storage.layout import owner_of
from footpath.shared.storage.tables import jobs, tasks
from footpath.shared.tasks.work import ACTIVE

DAY_SECONDS = 86_400
TOMBSTONE_DAYS = 30
VENUE_DELETED = "delete venue"
# An object that belongs to no known job may be on its way into the database for this long.
_GRACE_SECONDS = 900
_STARTED_AT = time.time()
_KEPT_SECONDS = {
    "explanation": 60,
    "catch-up": 600,
    "rescoring": 600,
    "ingest": DAY_SECONDS,
    "analysis": 90 * DAY_SECONDS,
}


def sweep_venue(runtime: Runtime, venue_id: str) -> None:
    """Delete the objects in a venue's folder that nothing refers to."""
    # The folder is listed first, so that whatever is recorded meanwhile is seen to be in use.
    written = runtime.store.listing(venue_id)
    with runtime.database.snapshot() as connection:
        venue = connection.execute(venues.select().filter_by(id=venue_id)).first()
        used = keys_in_use(connection, venue_id)
        for table in (parts, stay_changes):
            used.update(connection.scalars(sa.select(table.c.key).filter_by(venue_id=venue_id)))
        found = connection.execute(sa.select(jobs.c.id, jobs.c.status).filter_by(venue_id=venue_id))
        status = {job.id: job.status for job in found}
    if not venue:
        return
    results = f"{venue_id}/results/{venue.result_job_id}/"

    def is_left_over(key: str) -> bool:
        if key in used or key.startswith(results):
            return False
        if (owner := owner_of(key)) in status:
            return status[owner] not in ACTIVE
        return written[key] < time.time() - _GRACE_SECONDS

    runtime.store.delete([key for key in written if is_left_over(key)])
    for key, written_at in written.items():
        if key.endswith("/raw") and owner_of(key) not in status and written_at < _STARTED_AT:
            _delete_unregistered_upload(runtime, venue_id, key)


def _delete_unregistered_upload(runtime: Runtime, venue_id: str, key: str) -> None:
    """Delete a file whose gateway died before accepting it. It holds device ids, so cannot wait."""
    with runtime.database.transaction() as connection:
        # If its gateway is alive after all, that one finds the file gone under the same lock.
        lock_venue(connection, venue_id)
        if not connection.execute(sa.select(jobs.c.id).filter_by(id=owner_of(key))).first():
            runtime.store.delete([key])


def sweep(runtime: Runtime) -> None:
    """Sweep the database and its venues' folders. Whatever else the store holds is left alone."""
    database, now = runtime.database, time.time()
    ended_job = sa.exists().where(jobs.c.id == pins.c.holder, jobs.c.status.not_in(ACTIVE))
    database.write(pins.delete().where(ended_job))
    for venue in database.all(sa.select(venues.c.id)):
        with isolated("sweep", venue.id):
            sweep_venue(runtime, venue.id)
    deleted = (
        sa.select(audit.c.venue_id)
        .filter_by(action=VENUE_DELETED)
        .where(audit.c.created_at > now - DAY_SECONDS)
    )
    for (venue_id,) in database.all(deleted.where(audit.c.venue_id.not_in(sa.select(venues.c.id)))):
        with isolated("sweep", venue_id):
            runtime.store.delete_folder(venue_id)

    published = sa.select(venues.c.result_job_id).where(venues.c.result_job_id.is_not(None))
    for kind, seconds in _KEPT_SECONDS.items():
        database.write(
            jobs.delete()
            .filter_by(kind=kind)
            .where(jobs.c.finished_at < now - seconds, jobs.c.id.not_in(published))
        )
    ended = sa.select(jobs.c.id).where(jobs.c.finished_at.between(now - DAY_SECONDS, now - 60))
    database.write(
        tasks.update()
        .where(tasks.c.job_id.in_(ended), tasks.c.output.is_not(None))
        .values(output=sa.null())
    )
    _forget_tombstones(runtime, now - TOMBSTONE_DAYS * DAY_SECONDS)


def _forget_tombstones(runtime: Runtime, before: float) -> None:
    expired = customers.c.deleted_at < before
    latest = sa.select(customers.c.venue_id, sa.func.max(customers.c.change)).where(expired)
    for venue_id, change in runtime.database.all(latest.group_by(customers.c.venue_id)):
        with runtime.database.transaction() as connection:
            connection.execute(
                update_venue(venue_id)
                .where(venues.c.forgotten_change < change)
                .values(forgotten_change=change)
            )
            connection.execute(customers.delete().filter_by(venue_id=venue_id).where(expired))
