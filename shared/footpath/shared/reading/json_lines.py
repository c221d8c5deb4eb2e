"""Any JSON file as blocks of JSON Lines. A document of any size is read in bounded memory."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any, NamedTuple

import ijson
import numpy as np
from pydantic_core import to_json

from footpath.shared.errors import InputError, TooLargeError
from footpath.shared.reading.delimited import MAX_LINE_BYTES, count_lines, whole_lines

MAX_DEPTH = 100
_CHUNK_BYTES, _HEAD_BYTES = 1 << 20, 4 << 20
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_DAMAGED = "The JSON is damaged, cut off or nested too deeply."
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))


class JsonLines(NamedTuple):
    text: bytes
    # None if the lines were made from a document, whose records are counted instead.
    first_line: int | None


def is_json(head: bytes) -> bool:
    return bool(re.match(rb"\s*(?:\{|\[\s*(?:\[\s*)?[{\]])", head.removeprefix(_BYTE_ORDER_MARK)))


def parse_json(text: str | bytes) -> Any:
    """Return the value, or None if the text is not JSON."""
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return None


def read_json_lines(file: IO[bytes], block_bytes: int) -> Iterator[JsonLines]:
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    head = file.read(_HEAD_BYTES)
    start = len(_BYTE_ORDER_MARK) * head.startswith(_BYTE_ORDER_MARK)
    file.seek(start)
    if not _has_a_value_a_line(head[start:]):
        where = _outermost_long_list(head[start:]) if size > MAX_LINE_BYTES else ""
        yield from _document_as_lines(file, where, block_bytes)
        return
    line = 1
    while block := whole_lines(file, block_bytes):
        yield JsonLines(block, line)
        line += count_lines(block)


def _has_a_value_a_line(head: bytes) -> bool:
    """Tell JSON Lines, whose first line may be damaged, from a document."""
    lines = [line for line in head.lstrip().split(b"\n", 8)[:8] if line.strip()]
    opens_a_document = len(lines) < 2 or lines[0].rstrip().endswith((b"[", b"{", b","))
    return not opens_a_document and any(
        isinstance(parse_json(line), dict | list) for line in lines[:3]
    )


def _outermost_long_list(head: bytes) -> str:
    """Return ijson's path to the items of the list that fills the head, or "" if none does."""
    open_lists: list[str] = []
    with suppress(ijson.JSONError, UnicodeDecodeError):
        for path, event, _ in ijson.parse(b"".join(_checked_chunks(io.BytesIO(head)))):
            if event == "start_array":
                open_lists.append(path)
            elif event == "end_array":
                open_lists.pop()
            if not path and event in ("end_array", "end_map"):
                break
    return f"{open_lists[0]}.item".removeprefix(".") if open_lists else ""


def _document_as_lines(file: IO[bytes], where: str, block_bytes: int) -> Iterator[JsonLines]:
    values, lines, waiting_bytes, unfinished_bytes = ijson.sendable_list(), [], 0, 0
    parser = ijson.items_coro(values, where, multiple_values=True)
    try:
        for chunk in _checked_chunks(file):
            parser.send(chunk)
            waiting_bytes += len(chunk)
            unfinished_bytes = 0 if values else unfinished_bytes + len(chunk)
            if unfinished_bytes > MAX_LINE_BYTES:
                raise TooLargeError(f"A JSON record has over {MAX_LINE_BYTES:,} bytes, the limit.")
            # ijson gives fractions as Decimal, which keeps all their digits.
            lines += [to_json(value) for value in values]
            values.clear()
            if waiting_bytes >= block_bytes and lines:
                yield JsonLines(b"\n".join(lines), None)
                lines, waiting_bytes = [], 0
        parser.close()
    except (ijson.JSONError, ValueError, ArithmeticError) as error:
        raise error if isinstance(error, InputError) else InputError(_DAMAGED) from None
    if lines:
        yield JsonLines(b"\n".join(lines), None)


def _checked_chunks(file: IO[bytes]) -> Iterator[bytes]:
    """Yield a document in chunks that ijson can take: valid UTF-8, no NaN, and not too deep.

    ijson's memory grows with the square of the depth.
    """
    depth, quotes, rest = 0, 0, b""
    while chunk := rest + (more := file.read(_CHUNK_BYTES)):
        # Cutting after a comma splits no character, escape or word.
        end = chunk.rfind(b",") + 1 if len(more) == _CHUNK_BYTES else 0
        chunk, rest = (chunk[:end], chunk[end:]) if end else (chunk, b"")
        unescaped = chunk.replace(b"\\\\", b"").replace(b'\\"', b"")
        marks = np.frombuffer(unescaped.translate(None, _NOT_STRUCTURE), np.uint8)
        in_text = (quotes + np.cumsum(marks == ord('"'))) % 2 == 1
        steps = np.isin(marks, list(b"[{")).astype(int) - np.isin(marks, list(b"]}"))
        depths = depth + np.cumsum(np.r_[0, steps * ~in_text])
        if depths.max() > MAX_DEPTH:
            raise InputError(_DAMAGED)
        depth, quotes = depths[-1], quotes + unescaped.count(b'"')
        if b"NaN" in chunk:
            chunk = re.sub(rb"(?<=[:\[\s])NaN(?=[,}\]\s])", b"null", chunk)
        yield chunk if chunk.isascii() else chunk.decode(errors="replace").encode()
