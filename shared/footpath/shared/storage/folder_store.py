"""The object store in a folder on this machine."""

import fcntl
import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from footpath.shared.storage.store import Store


class FolderStore(Store):
    def __init__(self, root: Path) -> None:
        self._root = root

    @contextmanager
    def writer(self, key: str) -> Iterator[IO[bytes]]:
        path = self._root / key
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f"{path.name}.{secrets.token_hex(4)}.partial")
        try:
            with partial.open("wb") as file:
                # The lock ends with this process, which is how an abandoned file is known.
                fcntl.flock(file, fcntl.LOCK_EX)
                yield file
                file.flush()
                os.fsync(file.fileno())
                partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

    def delete_abandoned_writes(self) -> None:
        for key in self.listing(""):
            if key.endswith(".partial"):
                with suppress(BlockingIOError, FileNotFoundError), self.reader(key) as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    # An empty file may be so new that its writer has yet to lock it.
                    if file.read(1):
                        self.delete([key])

    def reader(self, key: str) -> IO[bytes]:
        return (self._root / key).open("rb")

    def _sources(self, keys: Sequence[str]) -> dict[str, Any]:
        return {"source": [self._root / key for key in keys]}

    def listing(self, prefix: str) -> dict[str, float]:
        found = {}
        for folder, _, names in os.walk(self._root / prefix):
            for path in (Path(folder, name) for name in names):
                try:
                    found[path.relative_to(self._root).as_posix()] = path.stat().st_mtime
                except FileNotFoundError:
                    continue
        return found

    def delete(self, keys: Sequence[str]) -> None:
        for path in (self._root / key for key in keys):
            path.unlink(missing_ok=True)
            # A job's own folder goes with its last object.
            if len(path.relative_to(self._root).parts) > 3:
                with suppress(OSError):
                    path.parent.rmdir()

    def delete_folder(self, prefix: str) -> None:
        shutil.rmtree(self._root / prefix, ignore_errors=True)
