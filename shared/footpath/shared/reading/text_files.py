"""A delimited text file in UTF-8, which can be cut into pieces that are read apart."""

import io
from collections.abc import Iterator, Sequence
from typing import IO

import polars as pl
from pydantic import BaseModel

from footpath.shared.reading import delimited
from footpath.shared.reading.blocks import SAMPLE_ROWS, Table
from footpath.shared.reading.header import Fields

_HEAD_BYTES, _SAMPLE_BYTES = 1 << 20, 1 << 16


class Piece(BaseModel):
    """A range of a file's bytes that holds whole rows."""

    start: int
    end: int
    dialect: delimited.Dialect


class TextTable(Table):
    def __init__(self, file: IO[bytes], fields: Fields, piece_bytes: int) -> None:
        self._file, self._piece_bytes = file, piece_bytes
        file.seek(0)
        head = file.read(_HEAD_BYTES)
        self.dialect, header = delimited.sniff(head.decode("utf-8-sig", "replace"), fields)
        file.seek(3 * head.startswith(b"\xef\xbb\xbf"))
        for _ in range(self.dialect.lines_before_data):
            delimited.whole_lines(file, 0)
        self._start = file.tell()
        first_rows = delimited.whole_lines(file, _SAMPLE_BYTES)
        sample = next(delimited.read_cells(first_rows, self.dialect, list(range(len(header)))))
        header = [""] * len(header) if fields.by_position else header
        super().__init__(header, sample.head(SAMPLE_ROWS), self._read)

    def cut(self) -> list[Piece]:
        """Return pieces of about equal size that hold all the rows."""
        file, start, pieces = self._file, self._start, []
        size = file.seek(0, io.SEEK_END)
        step = (size - start) // ((size - start) // self._piece_bytes + 1) + 1
        while start < size:
            file.seek(min(start + step, size))
            self._move_to_a_record()
            pieces.append(Piece(start=start, end=file.tell(), dialect=self.dialect))
            start = file.tell()
        return pieces

    def _move_to_a_record(self) -> None:
        """Stop before a line that is as wide as a record, so as not to cut a quoted cell in two."""
        delimited.whole_lines(self._file, 0)
        for _ in range(100):
            line = delimited.whole_lines(self._file, 0)
            if not line or line.count(self.dialect.separator.encode()) >= self.dialect.width - 1:
                self._file.seek(-len(line), io.SEEK_CUR)
                return

    def _read(self, positions: Sequence[int]) -> Iterator[pl.DataFrame]:
        next_line = self.dialect.lines_before_data + 1
        for piece in self.cut():
            first_line = next_line
            for cells in read_piece(self._file, piece, positions):
                cells = cells.with_columns(pl.col("line") + first_line)
                next_line = cells["line"][-1] + 1
                yield cells


def read_piece(file: IO[bytes], piece: Piece, positions: Sequence[int]) -> Iterator[pl.DataFrame]:
    """Yield a piece's cells in slices. `line` counts from 0 within the piece."""
    file.seek(piece.start)
    return delimited.read_cells(file.read(piece.end - piece.start), piece.dialect, list(positions))
