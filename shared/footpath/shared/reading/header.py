"""Finding a table's header, and which of its columns holds what."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from footpath.shared.errors import InputError, TooLargeError
from footpath.shared.reading.cells import shape_of
from footpath.shared.wording import ADD_TO_SETTINGS

MAX_COLUMNS = 1000
MAX_TITLE_ROWS = 100
# The most telling name first.
DEVICE_NAMES = (
    "device device_id device_mac mac mac_address mac_addr client_mac station_mac src_mac "
    "source_mac wlan.sa wlan.ta hashed_mac mac_hash wifi_id badge badge_id card_id prox_id tag "
    "tag_id transmitter_id client client_id station src"
)
SENSOR_NAMES = (
    "sensor sensor_id sensor_name sensor_mac ap ap_id ap_name ap_mac access_point receiver "
    "receiver_id reader reader_id scanner scanner_id gate gate_id zone zone_id zone_name area"
)


class MissingColumnError(InputError):
    pass


def plain_name(name: str) -> str:
    """Return a column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


@dataclass(frozen=True)
class Fields:
    """The fields that a kind of file holds."""

    names: Mapping[str, str]
    required: tuple[str, ...]
    # From [columns]: the names or positions (from 1) that make up a field. None if not settable.
    chosen: Mapping[str, Sequence[int | str]] | None = field(default=None)

    @property
    def by_position(self) -> bool:
        """Whether the file may have no header."""
        chosen = self.chosen or {}
        steps = [step for steps in chosen.values() for step in steps]
        return set(self.required) <= set(chosen) and all(isinstance(s, int) for s in steps)

    @cached_property
    def spellings(self) -> dict[str, list[str]]:
        return {name: list(map(plain_name, text.split())) for name, text in self.names.items()}

    def match(self, header: Sequence[str]) -> dict[str, list[int]]:
        """Return the columns of each field that the header has."""
        position = {plain_name(name): index for index, name in reversed(list(enumerate(header)))}
        found: dict[str, list[int]] = {}
        for name, steps in (self.chosen or {}).items():
            columns = [
                s - 1 if isinstance(s, int) else position.get(plain_name(s), -1) for s in steps
            ]
            if all(0 <= column < len(header) for column in columns):
                found[name] = columns
        for name, spellings in self.spellings.items() if not self.by_position else ():
            taken = {column for columns in found.values() for column in columns}
            options = map(position.get, spellings)
            column = next((c for c in options if c is not None and c not in taken), None)
            if column is not None and name not in (self.chosen or {}):
                found[name] = [column]
        return found

    def positions(self, header: Sequence[str]) -> list[int]:
        """Return the columns that hold any field."""
        return sorted({position for found in self.match(header).values() for position in found})

    def missing(self, header: Sequence[str]) -> list[str]:
        found = self.match(header)
        needed = dict.fromkeys([*self.required, *(self.chosen or {})])
        return [name for name in needed if name not in found]


def find_header(
    readings: Iterable[Iterable[Sequence[str]]], fields: Fields
) -> tuple[int, int, list[str]]:
    """Choose among ways to split the first rows into cells: (reading, row, the header's cells).

    In a file with no header, the row is the first one of data.
    """
    candidates: list[tuple[tuple[int, int, int], int, int, list[str]]] = []
    for reading, rows in enumerate(readings):
        last = min((row for rank, _, row, _ in candidates if not rank[0]), default=MAX_TITLE_ROWS)
        for row, cells in enumerate(islice(rows, last + 1)):
            if any(cell.strip() for cell in cells):
                lacking = len(fields.missing(cells)) + _is_title(cells, fields)
                width = sum(bool(cell.strip()) for cell in cells)
                # A line that lacks nothing is the header. Failing that, show the widest.
                rank = (0, row, -width) if not lacking else (lacking, -width, row)
                candidates.append((rank, reading, row, list(cells)))
                if not lacking:
                    break
    if not candidates:
        raise InputError("The file is empty.")
    _, reading, row, header = min(candidates)
    check_header(header, fields)
    return reading, row, header


def _is_title(cells: Sequence[str], fields: Fields) -> bool:
    if not fields.by_position or fields.missing(cells):
        return False
    return not all(re.search(r"\d", cells[column]) for column in fields.match(cells)["time"][:1])


def check_header(header: Sequence[str], fields: Fields) -> None:
    if len(header) > MAX_COLUMNS:
        raise TooLargeError(f"The file has {len(header)} columns; the limit is {MAX_COLUMNS}.")
    if missing := fields.missing(header):
        raise MissingColumnError(_explain(header, fields, missing))
    names = [plain_name(name) for name in header]
    for name, columns in fields.match(header).items():
        if name not in (fields.chosen or {}) and names.count(names[columns[0]]) > 1:
            raise InputError(f"Two columns are called {header[columns[0]]!r}. Remove one.")


def _explain(header: Sequence[str], fields: Fields, missing: list[str]) -> str:
    if any("\0" in cell for cell in header):
        return "The file is not text that footpath can read. Save it as CSV in UTF-8."
    if any(map(looks_like_data, header)):
        # The row may hold device ids, which must not reach an error.
        forms = ", ".join(shape_of(cell) for cell in header[:30])
        found = f"The first row looks like data, not a header. Its cells have the forms {forms}."
    else:
        shown = [shape_of(c) if re.search(r"\d", c) else c.strip()[:40] for c in header[:30]]
        found = f"Columns found: {', '.join(shown)}."
    message = f"No column for {' or '.join(missing)}. {found}"
    if fields.chosen is None:
        return f"{message} Put {', '.join(map(repr, missing))} in the header."
    example = "POSITION" if any(map(looks_like_data, header)) else '"NAME"'
    lines = "".join(f"\n{name} = {example}" for name in missing)
    return f"{message} Give its name, or its position from 1. {ADD_TO_SETTINGS}\n[columns]{lines}"


def looks_like_data(cell: str) -> bool:
    """Return True for an address, a time or a long number, which no column is called."""
    return bool(re.search(r"\S@\S|\d{5}|\d[:./-]\d|(?:[0-9A-Fa-f]{2}[:-]){3}", cell))
