"""Holding back a reply until a job has ended: for `Prefer: wait`, and for withheld results."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Header
from fastapi.concurrency import run_in_threadpool

from footpath.gateway.web.signals import jobs_ended
from footpath.shared.errors import NotReadyError
from footpath.shared.runtime import Runtime

MAX_WAIT_SECONDS = 10
Prefer = Annotated[
    str,
    Header(description=f"`wait=N` waits for the work for N seconds, at most {MAX_WAIT_SECONDS}."),
]
# Another gateway may end the job, and this one is not told.
_RECHECK_SECONDS = 0.5
_RETRIES_FOR_REPLACED_OBJECTS = 3


def preferred_wait(prefer: str) -> int:
    """Return the seconds that a `Prefer` header (RFC 7240) asks for, up to the limit."""
    asked = re.search(r"\bwait=([0-9]{1,9})", prefer)
    return min(int(asked[1]) if asked else 0, MAX_WAIT_SECONDS)


async def once_over[Found](
    runtime: Runtime, seconds: float, find: Callable[[], Found], is_over: Callable[[Found], bool]
) -> Found:
    """Return what `find` gives as soon as it is over, or else once the seconds have passed."""
    deadline = time.monotonic() + seconds
    while True:
        before, found = jobs_ended.count, await run_in_threadpool(find)
        if is_over(found):
            return found
        runtime.database.check_room()
        if time.monotonic() >= deadline:
            return found
        await _until_a_job_ends(before, deadline - time.monotonic())


async def once_servable[Found](attempt: Callable[[], Awaitable[Found]]) -> Found:
    """Try a request again if new results are about to replace, or just replaced, those it read."""
    missing_objects = 0
    while True:
        before = jobs_ended.count
        try:
            return await attempt()
        except NotReadyError as error:
            if time.time() >= error.wait_until:
                raise
            await _until_a_job_ends(before, error.wait_until - time.time())
        except FileNotFoundError:
            missing_objects += 1
            if missing_objects > _RETRIES_FOR_REPLACED_OBJECTS:
                raise


async def _until_a_job_ends(ended_before: int, seconds: float) -> None:
    recheck_at = time.monotonic() + min(seconds, _RECHECK_SECONDS)
    await asyncio.sleep(0.02)
    while jobs_ended.count == ended_before and time.monotonic() < recheck_at:
        await asyncio.sleep(0.01)
