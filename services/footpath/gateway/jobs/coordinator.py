"""The loop that moves jobs on and does the chores.

It keeps nothing but what is in the database, so every gateway runs one.
"""

import logging
import math
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import sqlalchemy as sa

from footpath.gateway.jobs.advancing import advance, is_still_at
from footpath.gateway.jobs.dispatch import UNFINISHED, dispatch, foremost_tasks
from footpath.gateway.jobs.stages import JobState, NotYet, Plan
from footpath.gateway.web.signals import coordinator_woken
from footpath.shared.logs import FAULTS, log_failure, logging_failure
from footpath.shared.runtime import Runtime
from footpath.shared.storage.tables import jobs, tasks
from footpath.shared.tasks.work import ACTIVE, back_off

log = logging.getLogger(__name__)

_HAS_WORK = sa.exists().where(tasks.c.job_id == jobs.c.id, tasks.c.status.in_(UNFINISHED))
_READY = (
    sa.select(jobs.c.id, jobs.c.stage)
    .where(jobs.c.status.in_(ACTIVE), ~_HAS_WORK)
    .order_by(jobs.c.id)
)
_SHORTEST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 0.002, 0.1
_NOT_YET_SECONDS = 0.02
_SLEEP_TO_QUERY_RATIO = 4


@dataclass(frozen=True)
class Chore:
    """Work that is done by the clock. Any gateway may do it, even two at once."""

    run: Callable[[Runtime], None]
    every_seconds: float
    # True to run also whenever the coordinator is woken.
    is_eager: bool = False


@dataclass
class _Delay:
    """When to try again a job whose next stage could not begin."""

    until: float = 0
    failures: int = 0


class Coordinator:
    def __init__(self, runtime: Runtime, plans: Sequence[Plan], chores: Sequence[Chore]) -> None:
        self._runtime, self._plans = runtime, {plan.kind: plan for plan in plans}
        self._stopping = threading.Event()
        self._loop = threading.Thread(target=self._run, name="coordinator", daemon=True)
        self._stage_pool = ThreadPoolExecutor(4, "stage")
        self._chore_pool = ThreadPoolExecutor(max(len(chores), 1), "chore")
        # A chore is due at infinity while it runs.
        self._chores_due = dict.fromkeys(chores, 0.0)
        self._chores_woken: set[Chore] = set()
        self._advancing: set[str] = set()
        self._delays: dict[str, _Delay] = {}

    def start(self) -> None:
        self._loop.start()

    def stop(self) -> None:
        self._stopping.set()
        coordinator_woken.set()
        self._loop.join()
        self._stage_pool.shutdown(cancel_futures=True)
        self._chore_pool.shutdown()

    def _run(self) -> None:
        woken_at = 0.0
        while not self._stopping.is_set():
            try:
                query_seconds, has_backlog = self._tick()
            except FAULTS as error:
                log_failure(log, error)
                self._stopping.wait(0.5)
                continue
            # However long the backlog, looking at it leaves time for working it off.
            self._stopping.wait(min(_SLEEP_TO_QUERY_RATIO * query_seconds, _LONGEST_WAIT_SECONDS))
            # Looking again after a twentieth of a stage's age adds at most that share to its time.
            # With a backlog there is less hurry, since the queues are full.
            pause = (time.monotonic() - woken_at) / (4 if has_backlog else 20)
            if coordinator_woken.wait(
                min(max(pause, _SHORTEST_WAIT_SECONDS), _LONGEST_WAIT_SECONDS)
            ):
                coordinator_woken.clear()
                woken_at = time.monotonic()
                self._chores_woken = {chore for chore in self._chores_due if chore.is_eager}

    def _tick(self) -> tuple[float, bool]:
        """Start what can be started. Return the query's seconds, and whether tasks must wait."""
        began = time.monotonic()
        with self._runtime.database.snapshot() as connection:
            ready, foremost = connection.execute(_READY).all(), foremost_tasks(connection)
        now = time.monotonic()
        self._delays = {job.id: self._delays.get(job.id) or _Delay() for job in ready}
        for job in ready:
            if job.id not in self._advancing and self._delays[job.id].until <= now:
                self._advancing.add(job.id)
                self._stage_pool.submit(self._advance, job.id, job.stage, self._delays[job.id])
        for chore, due in self._chores_due.items():
            if due <= now or (chore in self._chores_woken and due < math.inf):
                self._chores_due[chore] = math.inf
                self._chores_woken.discard(chore)
                self._chore_pool.submit(self._do, chore)
        return now - began, dispatch(self._runtime, foremost)

    def _do(self, chore: Chore) -> None:
        with logging_failure(log, chore=chore.run.__name__):
            chore.run(self._runtime)
        self._chores_due[chore] = time.monotonic() + chore.every_seconds

    def _advance(self, job_id: str, stage: str, delay: _Delay) -> None:
        try:
            if job := self._runtime.database.first(jobs.select().where(is_still_at(job_id, stage))):
                advance(JobState(self._runtime, job), self._plans[job.kind], delay.failures + 1)
            delay.failures = 0
            self._advancing.discard(job_id)
            coordinator_woken.set()
        except NotYet:
            delay.until = time.monotonic() + _NOT_YET_SECONDS
            self._advancing.discard(job_id)
        except FAULTS as error:
            log_failure(log, error, job_id=job_id)
            delay.until = time.monotonic() + back_off(delay.failures)
            delay.failures += 1
            self._advancing.discard(job_id)
