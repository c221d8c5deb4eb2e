"""Which services have a worker, so that a waiting job can say what it lacks."""

import time
from contextlib import suppress

import sqlalchemy as sa

from footpath.shared.storage.database import Database
from footpath.shared.storage.tables import workers
from footpath.shared.tasks.services import SERVICES

REPORT_SECONDS = 3
_MISSED_REPORTS = 4


def report_presence(database: Database, service: str) -> None:
    """Record that a worker of this service is alive. It outlasts an outage of the database."""
    now = {"seen_at": time.time()}
    insert = database.insert(workers).values(service=service, **now)
    with suppress(sa.exc.DBAPIError):
        database.write(insert.on_conflict_do_update(index_elements=["service"], set_=now))


def absent_services(database: Database) -> list[str]:
    lately = workers.c.seen_at > time.time() - _MISSED_REPORTS * REPORT_SECONDS
    present = {worker.service for worker in database.all(workers.select().where(lately))}
    return [service for service in SERVICES if service not in present]
