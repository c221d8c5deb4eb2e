"""What a route is given about the gateway that it runs in."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool
from starlette.convertors import PathConvertor, register_url_convertor

from footpath.shared.runtime import Runtime


class _AnyText(PathConvertor):
    """Matches the rest of a path, as `{name:text}`. Starlette's own stops at a line break."""

    regex = r"[\s\S]*"


register_url_convertor("text", _AnyText())


async def runtime_of(request: Request) -> Runtime:
    return request.app.state.runtime


TheRuntime = Annotated[Runtime, Depends(runtime_of)]


def public_path(runtime: Runtime, path: str) -> str:
    """Return a route's path as a client must ask for it, behind a proxy too."""
    return runtime.settings.path_prefix + path


async def read_quickly[Result](
    runtime: Runtime, query: Callable[..., Result], *arguments: Any
) -> Result:
    """Call `query(database, *arguments)`, on the event loop itself if the database is SQLite.

    SQLite answers a short query sooner than a thread can be woken.
    """
    if runtime.database.is_sqlite:
        return query(runtime.database, *arguments)
    return await run_in_threadpool(query, runtime.database, *arguments)
