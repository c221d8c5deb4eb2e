"""Reading a delimited sightings file a block at a time."""

import io
from collections.abc import Iterator
from typing import IO

import polars as pl

from footpath.ingest.rows import name_fields
from footpath.shared.reading import delimited
from footpath.shared.reading.header import Fields

_HEAD_BYTES = 1 << 20


def read_text(file: IO[bytes], fields: Fields, block_bytes: int) -> Iterator[pl.DataFrame]:
    encoding = delimited.encoding_of(b"".join(file.readlines(_HEAD_BYTES)))
    file.seek(0)
    text = io.TextIOWrapper(file, encoding, errors="replace")
    dialect, header = delimited.sniff(text.read(_HEAD_BYTES), fields)
    columns = fields.match(header)
    positions = sorted({position for found in columns.values() for position in found})
    text.seek(0)
    for _ in range(dialect.lines_before_data):
        text.readline()
    line = dialect.lines_before_data + 1
    while block := (text.read(block_bytes) + text.readline()).encode():
        cells = delimited.read_cells(block, dialect, positions)
        yield name_fields(cells.with_columns(pl.col("line") + line), columns)
        line += delimited.count_lines(block)
