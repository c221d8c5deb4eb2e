"""Telling what kind of file this is, from its first bytes, and unpacking it."""

import gzip
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Literal

from footpath.shared.errors import InputError, TooLargeError

Kind = Literal["parquet", "workbook", "pcap", "pcapng", "json", "text"]
_MAGIC: dict[Kind, tuple[bytes, ...]] = {
    "parquet": (b"PAR1",),
    "workbook": (b"PK\x03\x04",),
    "pcap": (b"\xa1\xb2\xc3\xd4", b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\x3c\x4d", b"\x4d\x3c\xb2\xa1"),
    "pcapng": (b"\n\r\r\n",),
}
# Real logs shrink 5 to 50 times. A small file may shrink by any factor.
MAX_EXPANSION, _SMALL_BYTES = 300, 64 << 20


def kind_of(file: IO[bytes]) -> Kind:
    head = file.read(4096)
    file.seek(0)
    if head.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("This is an old or encrypted Excel file. Save it as .xlsx or CSV.")
    start = b"".join(head.removeprefix(b"\xef\xbb\xbf").split())
    plain: Kind = "json" if start.startswith((b"{", b"[{", b"[]")) else "text"
    return next((kind for kind, magic in _MAGIC.items() if head.startswith(magic)), plain)


def check_expansion(packed: int, unpacked: int, max_bytes: int) -> None:
    if unpacked > max_bytes:
        raise TooLargeError(f"The file unpacks to over {max_bytes:,} bytes, the limit.")
    if unpacked > max(_SMALL_BYTES, MAX_EXPANSION * packed):
        raise TooLargeError(f"The file unpacks to over {MAX_EXPANSION} times its size, the limit.")


@contextmanager
def unpacked(file: IO[bytes], max_bytes: int) -> Iterator[IO[bytes]]:
    """Yield the file itself or, if it is gzipped, what it holds."""
    is_packed = file.read(2) == b"\x1f\x8b"
    file.seek(0)
    if not is_packed:
        yield file
        return
    with tempfile.TemporaryFile() as plain, gzip.open(file) as packed:
        try:
            while block := packed.read(4 << 20):
                plain.write(block)
                check_expansion(file.tell(), plain.tell(), max_bytes)
        except (EOFError, gzip.BadGzipFile, zlib.error):
            raise InputError("The gzip file is damaged or cut off.") from None
        plain.seek(0)
        yield plain
