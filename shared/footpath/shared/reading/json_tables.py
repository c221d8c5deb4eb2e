"""JSON and JSON Lines, as the blocks that `typed_tables` describes."""

import io
import json
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

import polars as pl

from footpath.shared.errors import InputError, TooLargeError
from footpath.shared.reading.delimited import count_lines, in_slices, whole_lines
from footpath.shared.reading.header import Fields, check_header
from footpath.shared.reading.typed_tables import POLARS_ERRORS, Block, by_position

MAX_DOCUMENT_BYTES = 256 << 20


def parse_json(text: str | bytes) -> Any:
    """Return the value, or None if the text is not JSON."""
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return None


def json_lines(file: IO[bytes], block_bytes: int) -> Iterator[tuple[int, bytes]]:
    """Yield (first line, block) of JSON Lines. One document or a list is made into lines first."""
    head = [line for line in file.read(1 << 20).splitlines() if line.strip()][:3]
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    document = None
    if not isinstance(parse_json(head[0]), dict):
        if size > MAX_DOCUMENT_BYTES:
            raise TooLargeError(
                f"One JSON document may have {MAX_DOCUMENT_BYTES:,} bytes. Use JSON Lines."
            )
        document = parse_json(file.read())
        file.seek(0)
        if document is None and not any(isinstance(parse_json(line), dict) for line in head):
            raise InputError("The JSON is damaged, cut off or nested too deeply.")
    if document is not None:
        records = document if isinstance(document, list) else [document]
        yield 1, "\n".join(map(json.dumps, records)).encode()
        return
    line = 1
    while block := whole_lines(file, block_bytes):
        yield line, block.removeprefix(b"\xef\xbb\xbf")
        line += count_lines(block)


def read_records(first_line: int, block: bytes, fields: Fields) -> Iterator[Block]:
    """Yield flat JSON objects, a line each, a slice at a time."""
    # A key that is only sometimes there may be missing from the first records.
    sample = block[: 1 << 16].splitlines() + block[-(1 << 16) :].splitlines()
    records = [record for record in map(parse_json, sample) if isinstance(record, dict)]
    header = list(dict.fromkeys(key for record in records for key in record))
    with suppress(*POLARS_ERRORS):
        header = pl.scan_ndjson(block, infer_schema_length=None).collect_schema().names()
    check_header(header, fields)
    for line, lines in in_slices(block, len(header), first_line):
        yield header, _read_slice(line, lines, header)


def _read_slice(first_line: int, block: bytes, header: list[str]) -> pl.DataFrame:
    schema = dict.fromkeys(header, pl.String)
    with suppress(*POLARS_ERRORS):
        if (frame := pl.read_ndjson(block, schema=schema)).height == count_lines(block):
            return by_position(frame, first_line)
    lines = [parse_json(line.strip() or b"{}") for line in block.removesuffix(b"\n").split(b"\n")]
    rows = [
        [_text(line.get(key)) if isinstance(line, dict) else None for key in header]
        for line in lines
    ]
    cells = by_position(pl.DataFrame(rows, schema, orient="row"), first_line)
    return cells.with_columns(ragged=pl.Series([not isinstance(line, dict) for line in lines]))


def _text(value: Any) -> str | None:
    return None if value is None else str(value).encode(errors="replace").decode()
