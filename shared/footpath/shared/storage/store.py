"""The object store: whole objects under keys, which appear at once or not at all."""

import io
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import IO, Any, NamedTuple

import numpy as np
import polars as pl
from pydantic import BaseModel

from footpath.shared.schemas.versioned import FORMAT_VERSION, check_format


class StoredArrays(NamedTuple):
    """A model as plain arrays and JSON, so that loading it runs no code."""

    arrays: dict[str, np.ndarray]
    facts: Any
    format: int


class Store(ABC):
    @abstractmethod
    def writer(self, key: str) -> AbstractContextManager[IO[bytes]]:
        """Return a file to fill. The object is durable once the block ends without an error."""

    @abstractmethod
    def reader(self, key: str) -> IO[bytes]:
        """Return a seekable file, or raise FileNotFoundError if there is no such object."""

    @abstractmethod
    def _sources(self, keys: Sequence[str]) -> dict[str, Any]:
        """Return the arguments with which polars finds these objects."""

    @abstractmethod
    def listing(self, prefix: str) -> dict[str, float]:
        """Return the keys under a folder, with the time each was written."""

    @abstractmethod
    def delete(self, keys: Sequence[str]) -> None: ...

    @abstractmethod
    def delete_abandoned_writes(self) -> None:
        """Delete the half-written objects of processes that have died."""

    def delete_folder(self, prefix: str) -> None:
        self.delete(list(self.listing(prefix)))

    def check(self) -> None:
        """Raise OSError unless the store answers."""
        try:
            self.get("format")
        except FileNotFoundError:
            self.put("format", str(FORMAT_VERSION).encode())

    def put(self, key: str, content: bytes | memoryview) -> None:
        with self.writer(key) as file:
            file.write(content)

    def get(self, key: str) -> bytes:
        with self.reader(key) as file:
            return file.read()

    def put_frame(self, key: str, frame: pl.DataFrame, row_group_size: int | None = None) -> None:
        buffer = io.BytesIO()
        version = {"footpath_format": str(FORMAT_VERSION)}
        frame.write_parquet(
            buffer, compression="lz4", row_group_size=row_group_size, metadata=version
        )
        self.put(key, buffer.getbuffer())

    def scan(self, keys: Sequence[str], schema: pl.Schema | None = None) -> pl.LazyFrame:
        """Scan Parquet objects. With a `schema`, missing columns are null and keys may be none."""
        if schema and not keys:
            return schema.to_frame(eager=False)
        return pl.scan_parquet(
            **self._sources(keys),
            glob=False,
            schema=schema,
            missing_columns="insert" if schema else "raise",
        )

    def read(
        self,
        keys: Sequence[str],
        query: Callable[[pl.LazyFrame], pl.LazyFrame] = pl.LazyFrame.lazy,
        schema: pl.Schema | None = None,
    ) -> pl.DataFrame:
        """Run a query on Parquet objects, or raise FileNotFoundError if one is gone."""
        try:
            return query(self.scan(keys, schema)).collect()
        except OSError, pl.exceptions.PolarsError:
            # How polars reports a missing object depends on the store.
            for key in keys:
                self.reader(key).close()
            raise

    def get_frame(self, key: str) -> pl.DataFrame:
        return self.read([key])

    def put_arrays(self, key: str, arrays: dict[str, Any], facts: BaseModel | None = None) -> None:
        header = json.dumps({"format": FORMAT_VERSION, "facts": facts and facts.model_dump()})
        encoded = np.frombuffer(header.encode(), np.uint8)
        with self.writer(key) as file:
            np.savez(file, allow_pickle=False, _header=encoded, **arrays)

    def get_arrays(self, key: str) -> StoredArrays:
        arrays = dict(np.load(io.BytesIO(self.get(key)), allow_pickle=False))
        header = json.loads(arrays.pop("_header").tobytes())
        check_format(header["format"])
        return StoredArrays(arrays, header["facts"], header["format"])
