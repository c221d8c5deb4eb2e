"""Unpacking archives and compressed files, and telling what kind each file in them is."""

import bz2
import errno
import gzip
import lzma
import re
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import IO, Any, Literal, NamedTuple

from footpath.shared.errors import InputError, TooLargeError

Kind = Literal["parquet", "workbook", "pcap", "pcapng", "text"]
_ZIP_MAGIC = b"PK\x03\x04"
_MAGIC: dict[Kind, tuple[bytes, ...]] = {
    "parquet": (b"PAR1",),
    "workbook": (_ZIP_MAGIC,),
    "pcap": (b"\xa1\xb2\xc3\xd4", b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\x3c\x4d", b"\x4d\x3c\xb2\xa1"),
    "pcapng": (b"\n\r\r\n",),
}
_COMPRESSIONS: dict[str, tuple[bytes, Callable[[IO[bytes]], Any]]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bz2": (rb"BZh[1-9]1AY&SY", bz2.open),
    "xz": (rb"\xfd7zXZ\x00", lzma.open),
    "zstd": (rb"\x28\xb5\x2f\xfd", zstd.open),
}
# The zipfile module raises RuntimeError for a password, and for a method that it lacks.
DAMAGE_ERRORS = (
    *(EOFError, RuntimeError, zlib.error, lzma.LZMAError, zstd.ZstdError),
    *(zipfile.BadZipFile, tarfile.TarError, UnicodeDecodeError),
)
# Real logs shrink 5 to 50 times. A small file may shrink by any factor.
MAX_EXPANSION, _SMALL_BYTES = 300, 64 << 20
MAX_MEMBERS, _MAX_NESTING = 20_000, 3


class Member(NamedTuple):
    """A file that is not packed. `name` is its path in an archive, and otherwise empty."""

    name: str
    file: IO[bytes]


def kind_of(file: IO[bytes]) -> Kind:
    head = _first_bytes(file)
    if head.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("This is an old or encrypted Excel file. Save it as .xlsx or CSV.")
    return next((kind for kind, magic in _MAGIC.items() if head.startswith(magic)), "text")


def check_expansion(packed: int, unpacked: int, max_bytes: int) -> None:
    if unpacked > max_bytes:
        raise TooLargeError(f"The file unpacks to over {max_bytes:,} bytes, the limit.")
    if unpacked > max(_SMALL_BYTES, MAX_EXPANSION * packed):
        raise TooLargeError(f"The file unpacks to over {MAX_EXPANSION} times its size, the limit.")


def unpack(file: IO[bytes], max_bytes: int) -> Iterator[Member]:
    """Yield the file itself, or each file that it holds. Each is open only until the next."""
    return _Unpacker(file, max_bytes).members(Member("", file), depth=0)


@contextmanager
def naming(part: str) -> Iterator[None]:
    """Make an error say which file of an archive, or which sheet, it is about."""
    try:
        yield
    except InputError as error:
        error.args = (f"In {part}: {error}" if part else str(error),)
        raise


@dataclass
class _Unpacker:
    """Counts what has been unpacked, so that the limits hold for nested archives as a whole."""

    upload: IO[bytes]
    max_bytes: int
    unpacked_bytes: int = 0
    files: int = 0

    def members(self, outer: Member, depth: int) -> Iterator[Member]:
        packing = _packing_of(outer.file)
        if not packing:
            yield outer
            return
        if depth == _MAX_NESTING:
            raise TooLargeError(f"Archives may be nested {_MAX_NESTING} deep, and no deeper.")
        # Only what comes out in the end counts, and not the archives in between.
        self.unpacked_bytes -= outer.file.seek(0, 2) if depth else 0
        outer.file.seek(0)
        for name, stream in _streams(outer.file, packing):
            self.files += bool(name)
            if self.files > MAX_MEMBERS:
                raise TooLargeError(f"The archive holds over {MAX_MEMBERS:,} files, the limit.")
            with tempfile.TemporaryFile() as copy:
                while block := _read(stream, packing):
                    self.unpacked_bytes += copy.write(block)
                    check_expansion(self.upload.tell(), self.unpacked_bytes, self.max_bytes)
                path = "/".join(filter(None, [outer.name, name]))
                yield from self.members(Member(path, copy), depth + 1)


def _first_bytes(file: IO[bytes]) -> bytes:
    file.seek(0)
    head = file.read(512)
    file.seek(0)
    return head


def _packing_of(file: IO[bytes]) -> str | None:
    head = _first_bytes(file)
    if head.startswith(_ZIP_MAGIC):
        with _refusing_damage("zip or .xlsx"), zipfile.ZipFile(file) as archive:
            names = archive.namelist()
        file.seek(0)
        is_workbook = "[Content_Types].xml" in names or "content.xml" in names
        return None if is_workbook else "zip"
    if head[257:263] in (b"ustar\0", b"ustar ") and b"\0" in head[:100]:
        return "tar"
    return next((name for name, (magic, _) in _COMPRESSIONS.items() if re.match(magic, head)), None)


def _streams(file: IO[bytes], packing: str) -> Iterator[tuple[str, IO[bytes]]]:
    """Yield the name and content of each file, in the order in which they are stored."""
    with _refusing_damage(packing):
        if packing == "zip":
            with zipfile.ZipFile(file) as archive:
                for entry in sorted(archive.infolist(), key=lambda entry: entry.header_offset):
                    if entry.file_size and not _is_hidden(entry.filename):
                        yield entry.filename, archive.open(entry)
        elif packing == "tar":
            with tarfile.open(fileobj=file, mode="r:", errors="replace") as tar:
                for item in tar:
                    is_wanted = item.isfile() and item.size and not _is_hidden(item.name)
                    if is_wanted and (content := tar.extractfile(item)):
                        yield item.name.removeprefix("./"), content
        else:
            yield "", _COMPRESSIONS[packing][1](file)


def _is_hidden(path: str) -> bool:
    """Return True for what operating systems and editors leave in folders."""
    steps = PurePosixPath(path).parts
    return any(step.startswith((".", "~$", "__MACOSX", "Thumbs.db")) for step in steps)


def _read(stream: IO[bytes], packing: str) -> bytes:
    with _refusing_damage(packing):
        return stream.read(4 << 20)


@contextmanager
def _refusing_damage(packing: str) -> Iterator[None]:
    try:
        yield
    except (*DAMAGE_ERRORS, OSError, ValueError) as error:
        # gzip and bz2 report damage as an OSError with no number. Others are the machine's.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise InputError(f"The {packing} file is damaged or cut off, or has a password.") from None
