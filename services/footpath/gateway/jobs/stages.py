"""What a job's plan is made of: a list of stages, which run in order.

A stage begins when the tasks of the one before are done. It prepares what it can outside any
transaction, and returns a `Step` for the coordinator to commit. Several gateways may prepare the
same stage, and one commit counts.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import sqlalchemy as sa

from footpath.gateway.venues.records import read_venue
from footpath.shared.schemas.versioned import Versioned
from footpath.shared.storage.database import Row
from footpath.shared.tasks.work import JobContext


class NotYet(Exception):
    """Raised by a stage, or by its commit, to be tried again shortly."""


@dataclass
class NewTask:
    name: str
    shard: int = 0
    arguments: Versioned | None = None


@dataclass
class Step:
    """All that happens when a stage begins."""

    tasks: Sequence[NewTask] = ()
    # Replaces the job's spec.
    spec: Versioned | None = None
    # Runs in the transaction that moves the job on, and is given the locked venue.
    commit: Callable[[sa.Connection, Row], None] | None = None
    # Runs after that transaction.
    after: Callable[[], None] | None = None


class JobState(JobContext):
    """What a stage is given."""

    @cached_property
    def venue(self) -> Row:
        with self.runtime.database.snapshot() as connection:
            return read_venue(connection, self.job.venue_id)


@dataclass(frozen=True)
class Stage:
    name: str
    # Returns None if the stage has nothing to do in this job.
    begin: Callable[[JobState], Step | None]
    # The services that its tasks run on.
    services: Sequence[str] = ()


@dataclass(frozen=True)
class Plan:
    kind: str
    stages: Sequence[Stage]
    # True if the job's spec is still read after the job has succeeded.
    keeps_spec: bool = False
    # Returns what to do when the job fails with this cause.
    on_failure: Callable[[JobState, str], Step] | None = None

    def stages_after(self, name: str) -> Sequence[Stage]:
        """Return the stages that follow this one. A job that has not begun has them all."""
        names = [stage.name for stage in self.stages]
        return self.stages[names.index(name) + 1 :] if name in names else self.stages
