"""Holding back an answer until a job has ended, for clients that send `Prefer: wait` (RFC 7240)."""

import asyncio
import re
import time
from collections.abc import Callable
from typing import Annotated, TypeVar

from fastapi import Header
from fastapi.concurrency import run_in_threadpool

from footpath.gateway.pipeline.wake import ended
from footpath.shared.runtime import get_runtime

Found = TypeVar("Found")
MAX_WAIT_SECONDS = 10
Prefer = Annotated[
    str, Header(description=f"`wait=N` waits for the end, for N seconds or {MAX_WAIT_SECONDS}.")
]
# Another gateway may end the job, and this one is not told.
_RECHECK_SECONDS = 0.5


async def once_over(
    prefer: str, find: Callable[[], Found], is_over: Callable[[Found], bool]
) -> Found:
    asked = re.search(r"\bwait=([0-9]{1,9})", prefer)
    deadline = time.monotonic() + min(int(asked[1]) if asked else 0, MAX_WAIT_SECONDS)
    while True:
        before, found = ended.count, await run_in_threadpool(find)
        if is_over(found):
            return found
        get_runtime().database.check_room()
        if (now := time.monotonic()) >= deadline:
            return found
        recheck_at = min(now + _RECHECK_SECONDS, deadline)
        await asyncio.sleep(0.02)
        while ended.count == before and time.monotonic() < recheck_at:
            await asyncio.sleep(0.01)
