"""Sending tasks to their queues, and again when a message or a worker is lost."""

import time
from collections import Counter
from collections.abc import Sequence

import sqlalchemy as sa

from footpath.shared.runtime import Runtime
from footpath.shared.schemas.tasks import TaskMessage
from footpath.shared.storage.database import Row
from footpath.shared.storage.tables import jobs, tasks
from footpath.shared.tasks.work import MAX_FAILED_ATTEMPTS

# A lane is one venue's tasks of one kind of job on one service.
# It may queue a task for each that it has running, and this many more. So workers are never
# idle, and a large job cannot line up ahead of everyone else.
_SPARE_TASKS = 2
# However long a lane's backlog, this much of it is looked at.
_PENDING_SEEN = 8
UNFINISHED = ("pending", "queued", "running")

_LANE = (jobs.c.venue_id, jobs.c.kind, tasks.c.service)
_PLACE = sa.func.row_number().over(
    partition_by=(*_LANE, tasks.c.status), order_by=(tasks.c.job_id, tasks.c.shard)
)
_IN_LINE = (
    sa.select(*tasks.c["id", "job_id", "name", "status", "failed_attempts", "due_at"], *_LANE)
    .add_columns(_PLACE.label("place"))
    .join(jobs)
    .where(tasks.c.status.in_(UNFINISHED))
    .where((tasks.c.status != "pending") | (tasks.c.due_at <= sa.bindparam("now")))
    .subquery()
)
_FOREMOST = (
    sa.select(_IN_LINE)
    .where((_IN_LINE.c.status != "pending") | (_IN_LINE.c.place <= _PENDING_SEEN))
    .order_by(_IN_LINE.c.place)
)


def foremost_tasks(connection: sa.Connection) -> Sequence[Row]:
    """Return the tasks that are queued or running, and each lane's next pending ones."""
    return connection.execute(_FOREMOST, {"now": time.time()}).all()


def dispatch(runtime: Runtime, foremost: Sequence[Row]) -> bool:
    """Send or take back the tasks that are due. Return whether one had to wait for its lane."""
    now, held_back = time.time(), False
    queued = Counter(_lane(task) for task in foremost if task.status == "queued")
    running = Counter(_lane(task) for task in foremost if task.status == "running")
    for task in (task for task in foremost if task.due_at <= now):
        lane = _lane(task)
        if task.status == "running":
            _take_back(runtime, task)
        elif task.status == "queued" or queued[lane] < running[lane] + _SPARE_TASKS:
            queued[lane] += task.status == "pending"
            _send(runtime, task)
        else:
            held_back = True
    return held_back


def _lane(task: Row) -> tuple[str, str, str]:
    return task.venue_id, task.kind, task.service


def _unchanged(task: Row) -> sa.Update:
    same = (tasks.c.status == task.status, tasks.c.due_at == task.due_at)
    return tasks.update().where(tasks.c.id == task.id, *same)


def _take_back(runtime: Runtime, task: Row) -> None:
    """Make a task pending again because its lease ran out, or fail it if that keeps happening."""
    values = {"status": "pending"}
    if task.failed_attempts + 1 >= MAX_FAILED_ATTEMPTS:
        cause = "its worker died or froze each time, perhaps for lack of memory"
        values = {
            "status": "failed",
            "error": f"{task.name} was tried {MAX_FAILED_ATTEMPTS} times: {cause}.",
        }
    runtime.database.write(
        _unchanged(task).values(failed_attempts=task.failed_attempts + 1, **values)
    )


def _send(runtime: Runtime, task: Row) -> None:
    due_at = time.time() + runtime.settings.lease_seconds
    if runtime.database.write(_unchanged(task).values(status="queued", due_at=due_at)):
        message = TaskMessage(
            task_id=task.id, job_id=task.job_id, failed_attempts=task.failed_attempts
        )
        runtime.celery.send_task(task.name, [message.model_dump()], queue=task.service)
