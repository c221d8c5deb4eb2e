"""Choosing the reader for a file by its kind. Every reader gives the same tables."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO, Literal

import polars as pl

from footpath.shared.errors import InputError
from footpath.shared.reading import typed_tables
from footpath.shared.reading.blocks import Table
from footpath.shared.reading.containers import Kind, kind_of
from footpath.shared.reading.decoding import as_utf8, encoding_of
from footpath.shared.reading.detail_logs import is_detail_log, read_detail_log
from footpath.shared.reading.header import Fields
from footpath.shared.reading.json_lines import is_json, read_json_lines
from footpath.shared.reading.json_tables import read_json_tables
from footpath.shared.reading.text_files import TextTable


@dataclass
class OpenFile:
    """A file of a known kind. If it is text, `content` is in UTF-8, whatever `encoding` it had."""

    content: IO[bytes]
    kind: Kind | Literal["json", "detail log"]
    encoding: str | None = None
    # For Parquet that is not on this machine's disk, which polars would otherwise read at once.
    scan: pl.LazyFrame | None = None
    # What was left unread. `tables` adds to it.
    notes: list[str] = field(default_factory=list)

    def tables(self, fields: Fields, block_bytes: int, max_rows: int) -> Iterator[Table]:
        self.content.seek(0)
        if self.kind == "parquet":
            scan = pl.scan_parquet(self.content) if self.scan is None else self.scan
            yield typed_tables.read_parquet(scan, max_rows)
        elif self.kind == "workbook":
            tables, others = typed_tables.read_workbook(self.content, fields)
            self.notes += [
                f"The sheet {name!r} holds no such table, and was not read." for name in others
            ]
            yield from tables
        elif self.kind == "json":
            yield from read_json_tables(read_json_lines(self.content, block_bytes // 4), fields)
        elif self.kind == "detail log":
            yield from read_detail_log(self.content, block_bytes)
        elif self.kind == "text":
            yield TextTable(self.content, fields, block_bytes)
        else:
            raise InputError("This is a packet capture, and not a table.")


@contextmanager
def open_file(file: IO[bytes], encoding: str | None, ascii_bytes: int = 0) -> Iterator[OpenFile]:
    """Open a file that is not packed. Its first `ascii_bytes` are known to be ASCII."""
    if (kind := kind_of(file)) != "text":
        yield OpenFile(file, kind)
        return
    encoding = encoding or encoding_of(file, ascii_bytes)
    with as_utf8(file, encoding) as content:
        head = content.read(1 << 16)
        if is_json(head):
            yield OpenFile(content, "json", encoding)
        else:
            yield OpenFile(content, "detail log" if is_detail_log(head) else "text", encoding)
