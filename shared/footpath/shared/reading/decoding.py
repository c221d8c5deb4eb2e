"""Turning a text file into UTF-8. chardet is asked once for each file, unless a setting says."""

import codecs
import io
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import chardet

from footpath.shared.errors import InputError

NOT_TEXT = "The file is not text that footpath can read. Save it as CSV in UTF-8."
_BLOCK_BYTES = 1 << 18
# Unicode, and the code pages in which Windows saves text. More choices make more wrong guesses.
_ENCODINGS = (
    "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be "
    "cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp932 cp949 gb18030"
)
_WORD = re.compile(rb'[^\x00-\x1f,;:"0-9-]{3,}|[\x80-\xff]+')
_COMMON_SHARE = 0.75


def encoding_of(file: IO[bytes], ascii_bytes: int = 0) -> str:
    """Return the name of a file's encoding. Its first `ascii_bytes` are known to be ASCII."""
    found = chardet.detect(
        _sample(file, ascii_bytes), include_encodings=_ENCODINGS.split(), compat_names=False
    )
    if not found["encoding"]:
        raise InputError(NOT_TEXT)
    return codecs.lookup(found["encoding"]).name.removesuffix("-sig")


def _sample(file: IO[bytes], ascii_bytes: int) -> bytes:
    """Return the file's usual words, from where it stops being ASCII.

    chardet knows languages, so numbers mislead it, and so does the odd damaged word.
    """
    file.seek(0)
    head = file.read(4096)
    # Text with two bytes to a character cannot be cut into words like this.
    if head.startswith((codecs.BOM_LE, codecs.BOM_BE)) or head.count(b"\0") > len(head) / 8:
        return head
    file.seek(ascii_bytes)
    blocks = iter(lambda: file.read(_BLOCK_BYTES), b"")
    block = next((block for block in blocks if not block.isascii()), b"")
    words = Counter(_WORD.findall(block + file.readline(_BLOCK_BYTES)))
    accented = Counter({word: count for word, count in words.items() if not word.isascii()})
    still_needed = _COMMON_SHARE * accented.total()
    for word, count in accented.most_common():
        if still_needed <= 0:
            del words[word]
        still_needed -= count
    return b"".join(word + b" " for word in words)


@contextmanager
def as_utf8(file: IO[bytes], encoding: str) -> Iterator[IO[bytes]]:
    """Yield the file itself, or a copy if it has another encoding or ends its lines with CR."""
    file.seek(0)
    head = file.read(_BLOCK_BYTES)
    file.seek(0)
    if encoding == "utf-8" and (b"\n" in head or b"\r" not in head):
        yield file
        return
    with tempfile.TemporaryFile() as copy:
        text = io.TextIOWrapper(file, encoding, errors="replace")
        try:
            while block := text.read(_BLOCK_BYTES):
                copy.write(block.encode(errors="replace"))
        except UnicodeError:
            raise InputError(f"The file is not in {encoding}.") from None
        finally:
            text.detach()
        copy.seek(0)
        yield copy
