"""The list of all that the coordinator does by the clock."""

import sqlalchemy as sa

from footpath.gateway.analysis.rescoring import start_rescorings
from footpath.gateway.analysis.schedule import retrain, retry_privacy_reruns
from footpath.gateway.jobs.coordinator import Chore
from footpath.gateway.jobs.isolation import isolated
from footpath.gateway.sightings.pushes import flush_pushes
from footpath.gateway.sightings.tables import pushes
from footpath.gateway.stays.progress import note_expiries, start_catch_ups
from footpath.gateway.upkeep.sweep import sweep
from footpath.shared.runtime import Runtime
from footpath.shared.tasks.celery_app import forget_delivered


def flush_all_pushes(runtime: Runtime) -> None:
    for (venue_id,) in runtime.database.all(sa.select(pushes.c.venue_id).distinct()):
        with isolated("flush pushes", venue_id):
            flush_pushes(runtime, venue_id)


def tidy_queue(runtime: Runtime) -> None:
    forget_delivered(runtime.settings)


CHORES = [
    Chore(start_catch_ups, every_seconds=0.5, is_eager=True),
    Chore(start_rescorings, every_seconds=0.5, is_eager=True),
    Chore(flush_all_pushes, every_seconds=1),
    Chore(retrain, every_seconds=5),
    Chore(note_expiries, every_seconds=5),
    Chore(retry_privacy_reruns, every_seconds=30),
    Chore(sweep, every_seconds=30),
    Chore(tidy_queue, every_seconds=30),
]
