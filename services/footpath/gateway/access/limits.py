"""How often a sender may call, and how large a body may be."""

import time

from fastapi import HTTPException, Request
from starlette.types import Message

from footpath.shared.runtime import Runtime

JSON_BYTES = 1 << 20
# For each sender: the requests that it had left, and when.
_allowances: dict[str, tuple[float, float]] = {}


def check_rate(runtime: Runtime, sender: str) -> None:
    """Count a request against a token bucket that holds one minute's, or raise 429."""
    limit, now = runtime.settings.requests_per_minute, time.monotonic()
    tokens, then = _allowances.get(sender, (limit, now))
    tokens = min(limit, tokens + (now - then) * limit / 60)
    if tokens < 1:
        wait = {"Retry-After": str(int(60 / limit) + 1)}
        raise HTTPException(429, f"The limit is {limit:,} requests a minute for each key.", wait)
    _allowances[sender] = tokens - 1, now


def with_body_limit(request: Request, max_bytes: int) -> Request:
    """Return the request, which now raises 413 as soon as its body passes the limit."""
    refusal = HTTPException(413, f"The body is over {max_bytes:,} bytes, this route's limit.")
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise refusal
    received = 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        if received > max_bytes:
            raise refusal
        return message

    return Request(request.scope, receive)
