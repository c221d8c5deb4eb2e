"""A delimited text file, cut into pieces that can be read apart."""

import io
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import polars as pl
from pydantic import BaseModel

from footpath.shared.reading import delimited
from footpath.shared.reading.header import Fields

_HEAD_BYTES = 1 << 20


class Piece(BaseModel):
    start: int
    end: int
    dialect: delimited.Dialect
    # As many blanks as there are columns, if the file has no header.
    header: list[str]
    # None if the file starts in plain ASCII, which leaves it open.
    encoding: str | None


def _head(file: IO[bytes]) -> bytes:
    """Return the file's first whole lines."""
    head = file.read(_HEAD_BYTES)
    file.seek(0)
    if len(head) < _HEAD_BYTES or b"\0" in head:
        return head
    return head[: max(head.rfind(b"\n"), head.rfind(b"\r")) + 1] or head


@contextmanager
def with_plain_lines(file: IO[bytes]) -> Iterator[IO[bytes]]:
    """Yield the file, or a copy in UTF-8 if its lines do not end in the byte for a line feed."""
    head = _head(file)
    encoding = delimited.encoding_of(head)
    if not encoding.startswith("utf_16") and (b"\n" in head or b"\r" not in head):
        yield file
        return
    with tempfile.TemporaryFile() as copy:
        text = io.TextIOWrapper(file, encoding, errors="replace")
        while block := text.read(_HEAD_BYTES):
            copy.write(block.encode())
        text.detach()
        copy.seek(0)
        yield copy


def _integers(start: bytes, dialect: delimited.Dialect, columns: dict[str, list[int]]) -> list[int]:
    uses = [position for found in columns.values() for position in found]
    first = start.partition(b"\n")[0].strip().split(dialect.separator.encode())
    return [
        position
        for name, form in (("time", rb"1\d{9}(\d{3})?"), ("rssi", rb"-\d+"))
        for position in columns.get(name, [])
        if uses.count(position) == len(columns[name]) == 1
        and re.fullmatch(form, b"".join(first[position : position + 1]))
    ]


def cut(file: IO[bytes], fields: Fields, piece_bytes: int) -> list[Piece]:
    head = _head(file)
    encoding = delimited.encoding_of(head)
    dialect, header = delimited.sniff(head.decode(encoding, "replace"), fields)
    file.seek(3 * head.startswith(b"\xef\xbb\xbf"))
    for _ in range(dialect.lines_before_data):
        delimited.whole_lines(file, 0)
    start, size, pieces = file.tell(), file.seek(0, io.SEEK_END), []
    if fields.by_position:
        header = [""] * len(header)
    dialect.integers = _integers(head[start:], dialect, fields.match(header))
    separator = dialect.separator.encode()
    step = (size - start) // ((size - start) // piece_bytes + 1) + 1
    while start < size:
        file.seek(min(start + step, size))
        delimited.whole_lines(file, 0)
        # Stop before a line that is as wide as a record, so as not to cut a quoted cell in two.
        for _ in range(100):
            line = delimited.whole_lines(file, 0)
            if not line or line.count(separator) >= dialect.width - 1:
                file.seek(-len(line), io.SEEK_CUR)
                break
        known = None if head.isascii() else encoding
        pieces.append(
            Piece(
                start=start,
                end=file.tell(),
                dialect=dialect,
                header=header,
                encoding=known,
            )
        )
        start = file.tell()
    return pieces


def read_piece(file: IO[bytes], piece: Piece, columns: list[int]) -> Iterator[pl.DataFrame]:
    """Yield a piece's cells in slices. `line` counts from 0 within the piece."""
    file.seek(piece.start)
    block = file.read(piece.end - piece.start)
    if not block.isascii():
        block = block.decode(piece.encoding or delimited.encoding_of(block), "replace").encode()
    return delimited.read_cells(block, piece.dialect, columns)
