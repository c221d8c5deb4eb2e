"""What a job's plan is made of.

A step runs when all of the job's tasks are done. It prepares what it can outside any transaction,
then returns what comes next. Several gateways may prepare the same step; one commit counts.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from footpath.gateway.jobs.queue import NewTask
from footpath.shared.errors import NotFoundError
from footpath.shared.storage.database import Row
from footpath.shared.storage.tables import tasks, venues
from footpath.shared.tasks.work import JobContext

DONE = "done"


class NotYet(Exception):
    """Raised by a step, or its commit, to be tried again later."""


@dataclass
class Next:
    step: str
    tasks: Sequence[NewTask] = ()
    # New values for the job's row.
    values: dict[str, Any] = field(default_factory=dict)
    # Runs in the transaction that moves the job on, and is given the locked venue.
    commit: Callable[[sa.Connection, Row], None] | None = None
    after: Callable[[], None] | None = None


class State(JobContext):
    """What a step is given."""

    @cached_property
    def venue(self) -> Row:
        query = venues.select().where(venues.c.id == self.job.venue_id)
        if venue := self.runtime.database.first(query):
            return venue
        raise NotFoundError("The venue was deleted.")

    def outputs(self, name: str) -> list[dict[str, Any]]:
        """What the tasks of this name returned, in order of shard."""
        query = sa.select(tasks.c.output).where(tasks.c.job_id == self.job.id, tasks.c.name == name)
        return [row.output for row in self.runtime.database.all(query.order_by(tasks.c.shard))]

    def on_each_shard(self, *names: str) -> list[NewTask]:
        return [NewTask(name, shard) for name in names for shard in range(self.spec.shards)]


Plan = dict[str, Callable[[State], Next]]
