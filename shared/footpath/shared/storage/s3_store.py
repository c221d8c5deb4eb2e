"""The object store on S3, or on a server that speaks its protocol.

Credentials, the region and AWS_ENDPOINT_URL come from the usual AWS_* variables.
"""

import datetime as dt
import io
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

import obstore
from obstore.exceptions import BaseError

from footpath.shared.errors import InputError
from footpath.shared.storage.store import Store

_FETCH_BYTES = 4 << 20


@contextmanager
def _as_os_errors() -> Iterator[None]:
    try:
        yield
    except BaseError as error:
        raise OSError(str(error).splitlines()[0]) from None


class _Object(io.RawIOBase):
    """obstore's reader as a standard file, which the text and zip readers need."""

    def __init__(self, bucket: Any, key: str) -> None:
        with _as_os_errors():
            self._file = obstore.open_reader(bucket, key, buffer_size=_FETCH_BYTES)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def tell(self) -> int:
        return self._file.tell()

    def readinto(self, buffer: Any) -> int:
        with _as_os_errors():
            block = self._file.read(max(min(len(buffer), self._file.size - self.tell()), 0))
        buffer[: len(block)] = block
        return len(block)


class S3Store(Store):
    def __init__(self, url: str) -> None:
        if not url.startswith("s3://") or "@" in url:
            raise InputError("FOOTPATH_STORE_URL must look like s3://BUCKET or s3://BUCKET/FOLDER.")
        if os.environ.get("AWS_PROFILE") and not os.environ.get("AWS_ACCESS_KEY_ID"):
            raise InputError(
                "AWS_PROFILE is set, but footpath reads no profiles. Set AWS_ACCESS_KEY_ID and "
                "AWS_SECRET_ACCESS_KEY, or unset AWS_PROFILE to use the machine's own role."
            )
        self._url = url.rstrip("/")
        endpoint = os.environ.get("AWS_ENDPOINT_URL", "")
        self._is_plain = endpoint.startswith("http://")
        self._bucket = obstore.store.from_url(
            self._url,
            client_options={"allow_http": self._is_plain, "timeout": dt.timedelta(seconds=120)},
            retry_config={"max_retries": 3},
        )

    @contextmanager
    def writer(self, key: str) -> Iterator[IO[bytes]]:
        with tempfile.TemporaryFile() as file:
            yield file
            file.seek(0)
            with _as_os_errors():
                obstore.put(self._bucket, key, file, chunk_size=16 << 20, max_concurrency=4)

    def delete_abandoned_writes(self) -> None:
        """Do nothing: on S3 an unfinished upload is no object, and a lifecycle rule removes it."""

    def put(self, key: str, content: bytes | memoryview) -> None:
        with _as_os_errors():
            obstore.put(self._bucket, key, content, use_multipart=False)

    def reader(self, key: str) -> IO[bytes]:
        return io.BufferedReader(_Object(self._bucket, key))

    def get(self, key: str) -> bytes:
        with _as_os_errors():
            return bytes(obstore.get(self._bucket, key).bytes())

    def _sources(self, keys: Sequence[str]) -> dict[str, Any]:
        return {
            "source": [f"{self._url}/{key}" for key in keys],
            "storage_options": {"aws_allow_http": str(self._is_plain).lower(), "max_retries": 3},
            "credential_provider": None,
        }

    def listing(self, prefix: str) -> dict[str, float]:
        with _as_os_errors():
            found = obstore.list(self._bucket, prefix).collect()
        return {entry["path"]: entry["last_modified"].timestamp() for entry in found}

    def delete(self, keys: Sequence[str]) -> None:
        if keys:
            with _as_os_errors():
                obstore.delete(self._bucket, list(keys))
