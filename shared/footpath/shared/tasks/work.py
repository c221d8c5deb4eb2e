"""Running a task under a lease.

The database is the truth about a task and the queue only wakes a worker. The worker claims the
task, renews the claim while it works, and records the outcome if the claim is still its own. A
task may run twice, even at once: it writes the same objects each time, and one outcome counts.
"""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import polars as pl
import sqlalchemy as sa
from celery import Task

from footpath.shared.errors import for_users
from footpath.shared.logs import FAULTS, log_failure
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.tasks import AnalysisSpec, TaskMessage
from footpath.shared.schemas.versioned import Versioned
from footpath.shared.storage.database import Database, Row
from footpath.shared.storage.layout import JobFiles
from footpath.shared.storage.store import Store
from footpath.shared.storage.tables import jobs, stage_times, tasks

log = logging.getLogger(__name__)

MAX_FAILED_ATTEMPTS = 5
# At the longest back-off, this waits out some hours of a server's absence.
MAX_ATTEMPTS = 500
ACTIVE = ("queued", "running")
# Retries run one at a time, so that a crashing task cannot keep killing others.
_one_retry_at_a_time = threading.Lock()


@dataclass
class JobContext:
    """A job's row, and the way to its objects and its tasks' outputs."""

    runtime: Runtime
    job: Row

    @property
    def store(self) -> Store:
        return self.runtime.store

    @property
    def files(self) -> JobFiles:
        return JobFiles(self.job.venue_id, self.job.id)

    @cached_property
    def spec(self) -> AnalysisSpec:
        """The spec of an analysis or a rescoring."""
        return AnalysisSpec.model_validate(self.job.spec)

    def shard_keys(self, name: str, shards: int | None = None) -> list[str]:
        """Return the keys of the working files that each shard wrote under this name."""
        count = self.spec.shards if shards is None else shards
        return [self.files.shard(name, shard) for shard in range(count)]

    def outputs[Output: Versioned](self, task_name: str, model: type[Output]) -> list[Output]:
        """Return what the job's tasks of this name returned, in order of shard."""
        query = sa.select(tasks.c.output).filter_by(job_id=self.job.id, name=task_name)
        found = self.runtime.database.all(query.order_by(tasks.c.shard))
        return [model.model_validate(row.output) for row in found]


@dataclass
class Work(JobContext):
    """What a task's function is given."""

    shard: int
    arguments: dict[str, Any]

    @property
    def models(self) -> JobFiles:
        """The objects of the job whose models are applied."""
        return JobFiles(self.job.venue_id, self.spec.model_job_id)

    def read(self, name: str, shard: int) -> pl.DataFrame:
        return self.store.get_frame(self.files.shard(name, shard))

    def write(self, name: str, frame: pl.DataFrame) -> None:
        self.store.put_frame(self.files.shard(name, self.shard), frame)

    def read_arrays(self, name: str, shard: int) -> dict[str, np.ndarray]:
        return self.store.get_arrays(self.files.shard(name, shard)).arrays

    def write_arrays(self, name: str, arrays: dict[str, np.ndarray]) -> None:
        self.store.put_arrays(self.files.shard(name, self.shard), arrays)


class LeasedTask(Task):
    """The base of every task. The task's function takes a `Work` and returns a model or None."""

    typing = False
    # Set once, when the worker starts.
    runtime: ClassVar[Runtime]

    def __call__(self, body: dict[str, Any]) -> None:
        message = TaskMessage.model_validate(body)
        with _one_retry_at_a_time if message.failed_attempts else nullcontext():
            self._attempt(message)

    def _attempt(self, message: TaskMessage) -> None:
        runtime = self.runtime
        claimed = _claim(runtime, message)
        if claimed is None:
            return
        task, job = claimed
        context = {"job_id": job.id, "task": task.name, "shard": task.shard}
        mine = tasks.update().where(
            tasks.c.id == task.id, tasks.c.attempts == task.attempts, tasks.c.status == "running"
        )
        try:
            with _renewing(runtime, mine):
                output = self.run(Work(runtime, job, task.shard, task.arguments))
            outcome = {"status": "done", "output": output and output.model_dump(mode="json")}
        except FAULTS as error:
            outcome = _failure(task, error, context)
        seconds = round(time.time() - task.started_at, 3)
        _record(runtime.database, task, mine.values(**outcome, finished_at=time.time()), seconds)
        log.info("task %s", outcome["status"], extra={**context, "seconds": seconds})


def _record(database: Database, task: Row, outcome: sa.Update, seconds: float) -> None:
    more = {"tasks": stage_times.c.tasks + 1, "seconds": stage_times.c.seconds + seconds}
    tally = database.insert(stage_times).values(name=task.name, tasks=1, seconds=seconds)
    with database.transaction() as connection:
        if connection.execute(outcome).rowcount:
            connection.execute(tally.on_conflict_do_update(index_elements=["name"], set_=more))


def _claim(runtime: Runtime, message: TaskMessage) -> tuple[Row, Row] | None:
    now = time.time()
    claim = (
        tasks.update()
        .where(tasks.c.id == message.task_id, tasks.c.status == "queued")
        .values(status="running", attempts=tasks.c.attempts + 1, started_at=now)
        .values(due_at=now + runtime.settings.lease_seconds)
        .returning(tasks)
    )
    with runtime.database.transaction() as connection:
        task = connection.execute(claim).first()
        if task is None:
            return None
        return task, connection.execute(jobs.select().where(jobs.c.id == task.job_id)).one()


@contextmanager
def _renewing(runtime: Runtime, mine: sa.Update) -> Iterator[None]:
    lease_seconds = runtime.settings.lease_seconds
    finished = threading.Event()

    def renew() -> None:
        while not finished.wait(lease_seconds / 4):
            with suppress(sa.exc.DBAPIError):
                runtime.database.write(mine.values(due_at=time.time() + lease_seconds))

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        finished.set()


def _failure(task: Row, error: BaseException, context: dict[str, Any]) -> dict[str, Any]:
    """Return the task's new values. Bad input fails it, and anything else is tried again."""
    if told := for_users(error):
        return {"status": "failed", "error": str(told)}
    # Ingest holds device ids, and a library's message may quote them.
    cause = type(error).__name__ + ("" if task.service == "ingest" else f": {error}"[:300])
    log_failure(log, error, **context)
    failed_attempts = task.failed_attempts + (not is_outage(error))
    if failed_attempts >= MAX_FAILED_ATTEMPTS or task.attempts >= MAX_ATTEMPTS:
        return {"status": "failed", "error": f"{task.name} failed {task.attempts} times: {cause}"}
    return {
        "status": "pending",
        "failed_attempts": failed_attempts,
        "due_at": time.time() + back_off(task.attempts),
    }


def is_outage(error: BaseException) -> bool:
    is_unreachable = isinstance(error, OSError | sa.exc.OperationalError | sa.exc.InternalError)
    return is_unreachable and not isinstance(error, FileNotFoundError)


def back_off(failures: int) -> float:
    """Return the seconds to wait before trying again."""
    return min(0.25 * 1.5**failures, 30)
