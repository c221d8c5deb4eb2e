"""Sending a file that is made on demand."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import Any

from fastapi.responses import StreamingResponse

_MEDIA_TYPES = {
    ".csv": "text/csv",
    ".html": "text/html",
    ".json": "application/json",
    ".jsonl": "application/jsonl",
}


def offers(*suffixes: str) -> dict[int | str, dict[str, Any]]:
    """Return the `responses` of a route that sends such files."""
    return {200: {"description": "The file", "content": {_MEDIA_TYPES[s]: {} for s in suffixes}}}


def streamed_download(name: str, blocks: Iterable[bytes]) -> StreamingResponse:
    """Send each block as it is made."""
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(blocks, 200, headers, _MEDIA_TYPES[PurePath(name).suffix])


def spooled_download(name: str, blocks: Iterable[bytes]) -> StreamingResponse:
    """Finish the file on disk first, so that a slow client holds no transaction open."""
    file = tempfile.TemporaryFile()  # noqa: SIM115 (the response closes it)
    file.writelines(blocks)

    def from_disk() -> Iterator[bytes]:
        with file:
            file.seek(0)
            while block := file.read(1 << 20):
                yield block

    response = streamed_download(name, from_disk())
    response.headers["Content-Length"] = str(file.tell())
    return response
