"""Sending a file that is made on demand."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import PurePath
from typing import IO, Any

from fastapi.responses import StreamingResponse

_MEDIA_TYPES = {
    ".csv": "text/csv",
    ".html": "text/html",
    ".json": "application/json",
    ".jsonl": "application/jsonl",
}


def offers(*suffixes: str) -> dict[int | str, dict[str, Any]]:
    """A route's `responses`."""
    return {200: {"description": "The file", "content": {_MEDIA_TYPES[s]: {} for s in suffixes}}}


def download(name: str, write: Callable[[IO[bytes]], object]) -> StreamingResponse:
    """The file is finished on disk first, so a slow client holds no transaction open."""
    file = tempfile.TemporaryFile()  # noqa: SIM115 (the response closes it)
    write(file)
    headers = {
        "Content-Length": str(file.tell()),
        "Content-Disposition": f'attachment; filename="{name}"',
    }
    file.seek(0)

    def blocks() -> Iterator[bytes]:
        with file:
            while block := file.read(1 << 20):
                yield block

    return StreamingResponse(blocks(), 200, headers, _MEDIA_TYPES[PurePath(name).suffix])
