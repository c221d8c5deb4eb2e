"""Storing together the pushes that arrive while an earlier one is being written.

Most of a small push's cost is fixed. Batches grow when the machine is busy, so that a gateway keeps
up with a sender that never tries again.
"""

import asyncio

from fastapi.concurrency import run_in_threadpool

from footpath.gateway.sightings.feeds import Push, store_pushes
from footpath.shared.logs import FAULTS
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.api import PushReceipt
from footpath.shared.storage.database import Row

_Waiting = tuple[Push, "asyncio.Future[PushReceipt]"]
# Both are by venue and vendor.
_waiting: dict[tuple[str, str], list[_Waiting]] = {}
_writers: dict[tuple[str, str], asyncio.Task[None]] = {}


async def store_in_a_batch(runtime: Runtime, feed: Row, push: Push) -> PushReceipt:
    """Return once the push is stored."""
    key, receipt = (feed.venue_id, feed.vendor), asyncio.get_running_loop().create_future()
    _waiting.setdefault(key, []).append((push, receipt))
    if key not in _writers:
        _writers[key] = asyncio.create_task(_write_batches(runtime, feed, key))
    return await asyncio.shield(receipt)


async def _write_batches(runtime: Runtime, feed: Row, key: tuple[str, str]) -> None:
    while batch := _waiting.pop(key, None):
        pushes, futures = zip(*batch, strict=True)
        try:
            receipts = await run_in_threadpool(store_pushes, runtime, feed, pushes)
        except FAULTS as error:
            for future in futures:
                future.set_exception(error)
        else:
            for future, receipt in zip(futures, receipts, strict=True):
                future.set_result(receipt)
    del _writers[key]
