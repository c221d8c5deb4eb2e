"""Finding a table's header, and which of its columns may hold what, by their names."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from pydantic import BaseModel

from footpath.shared.errors import InputError, TooLargeError
from footpath.shared.questions import OpenQuestionsError, Question
from footpath.shared.reading.cells import shape_of
from footpath.shared.reading.decoding import NOT_TEXT
from footpath.shared.reading.layouts import Layout, plain_name

MAX_COLUMNS = 1000
MAX_TITLE_ROWS = 100
# The columns of each field, from 0. Several are joined.
Positions = dict[str, list[int]]


@dataclass(frozen=True)
class Fields:
    """The fields that a kind of file holds."""

    # Each field's usual names, the most telling first.
    names: Mapping[str, str]
    required: tuple[str, ...]
    # The table of venue.toml that can name the columns, and what it says. Each field has names or
    # positions from 1, and none if the file is said to lack it.
    setting: str | None = None
    chosen: Mapping[str, Sequence[int | str]] = field(default_factory=dict)
    # Fields that do as well as the first required one.
    stand_ins: tuple[str, ...] = ()
    layouts: Sequence[Layout] = ()
    # A pattern for the cells that show a sheet to hold such a table, whatever its header.
    telling_cell: str = r"\S@\S|(?:[0-9A-Fa-f]{2}[:-]){5}"

    @property
    def by_position(self) -> bool:
        """Whether the file may have no header. A list of people needs one for its attributes."""
        steps = [step for steps in self.chosen.values() for step in steps]
        has_all = all(self.chosen.get(name) for name in self.required)
        return has_all and not self.stand_ins and all(isinstance(step, int) for step in steps)

    @cached_property
    def spellings(self) -> dict[str, list[str]]:
        return {name: _plain_names(text) for name, text in self.names.items()}

    def layout_of(self, header: Sequence[str]) -> Layout | None:
        names = set(map(plain_name, header))
        found = next((layout for layout in self.layouts if layout.fits(names)), None)
        return None if found and found.refusal and "time" in self.chosen else found

    def candidates(self, header: Sequence[str]) -> dict[str, list[int]]:
        """Return the columns whose names fit each field that no setting decides, the best first."""
        if self.by_position:
            return {}
        spellings = self.spellings
        if layout := self.layout_of(header):
            spellings = {name: _plain_names(text) for name, text in layout.columns.items()}
            spellings["sensor"] = spellings.get("sensor", []) + self.spellings["sensor"]
        # The whole of a name such as ap.mac says more than its last key.
        known = {option for options in spellings.values() for option in options}
        last_keys = ("" if plain_name(name) in known else _last_key(name) for name in header)
        readings = (map(plain_name, header), map(_without_unit, header), last_keys)
        columns_by_name = list(map(_columns_by_name, readings))
        taken = {column for columns in self.named(header).values() for column in columns}
        found = {}
        for name, options in spellings.items():
            fitting = (by[option] for by in columns_by_name for option in options if option in by)
            columns = [column for column in dict.fromkeys(fitting) if column not in taken]
            if columns and name not in self.chosen:
                found[name] = columns
        return found

    def named(self, header: Sequence[str]) -> Positions:
        """Return the columns that the settings name, of those that the header has."""
        found = {
            name: [_position_of(step, header) for step in steps]
            for name, steps in self.chosen.items()
        }
        return {name: columns for name, columns in found.items() if columns and -1 not in columns}

    def match(self, header: Sequence[str]) -> Positions:
        """Return the columns of each field that the header has, going by names alone."""
        found = self.named(header)
        for name, columns in self.candidates(header).items():
            if free := [column for column in columns if [column] not in found.values()]:
                found[name] = free[:1]
        return found

    def missing(self, header: Sequence[str], found: Positions | None = None) -> list[str]:
        """Return the fields that are needed and have no column."""
        found = self.match(header) if found is None else found
        layout = self.layout_of(header)
        required = () if layout and layout.refusal else self.required
        # A known layout may have logins and no devices.
        stand_ins = ("login",) if layout else self.stand_ins
        required = required[1:] if found.keys() & set(stand_ins) else required
        needed = [*required, *(name for name, steps in self.chosen.items() if steps)]
        return [name for name in dict.fromkeys(needed) if name not in found]


def chosen_in(table: BaseModel, fields: Iterable[str]) -> dict[str, list[int | str]]:
    """Return what a table of settings such as [columns] says of these fields, for `Fields`."""
    given, wanted = table.model_dump(exclude_none=True), set(fields)
    return {
        name: value if isinstance(value, list) else [value] if value else []
        for name, value in given.items()
        if name in wanted
    }


def _plain_names(text: str) -> list[str]:
    return list(map(plain_name, text.split()))


def _without_unit(name: str) -> str:
    """Return a plain name without a remark such as (dBm), or an ending such as _utc."""
    return plain_name(re.sub(r"(?i)\s*[(\[][^()\[\]]*[)\]]\s*$|[ _](?:utc|gmt|local)$", "", name))


def _last_key(name: str) -> str:
    """Return the plain name of a nested key without those of the objects around it."""
    return plain_name(name.rpartition(".")[2])


def _columns_by_name(names: Iterable[str]) -> dict[str, int]:
    return {name: column for column, name in reversed(list(enumerate(names)))}


def _position_of(step: int | str, header: Sequence[str]) -> int:
    """Return a named column, or -1. A dotted name may start with the keys that wrap the rows."""
    if isinstance(step, int):
        return step - 1 if step <= len(header) else -1
    columns, keys = _columns_by_name(map(plain_name, header)), step.split(".")
    endings = (plain_name("".join(keys[first:])) for first in range(len(keys)))
    return next((columns[ending] for ending in endings if ending in columns), -1)


def find_header(
    readings: Iterable[Iterable[tuple[int, Sequence[str]]]], fields: Fields
) -> tuple[int, int, list[str]]:
    """Choose among ways to split some numbered rows into cells: (reading, row, the header's cells).

    The header may still lack fields. In a file with no header, the row is the first one of data.
    """
    candidates: list[tuple[tuple[int, int, int], int, int, list[str]]] = []
    for reading, rows in enumerate(readings):
        complete = [row for rank, _, row, _ in candidates if not rank[0]]
        for row, cells in rows:
            if complete and row > min(complete):
                break
            if any(cell.strip() for cell in cells):
                lacking = len(fields.missing(cells[: MAX_COLUMNS + 1])) + _is_title(cells, fields)
                width = sum(bool(cell.strip()) for cell in cells)
                # A line that lacks nothing is the header. Failing that, show the widest.
                rank = (0, row, -width) if not lacking else (lacking, -width, row)
                candidates.append((rank, reading, row, list(cells)))
                if not lacking:
                    break
    if not candidates:
        raise InputError("The file is empty.")
    _, reading, row, header = min(candidates)
    check_width(header)
    return reading, row, header


def _is_title(cells: Sequence[str], fields: Fields) -> bool:
    if not fields.by_position or fields.missing(cells):
        return False
    times = fields.named(cells).get("time", [])
    return not all(re.search(r"\d", cells[column]) for column in times[:1])


def check_width(header: Sequence[str]) -> None:
    if len(header) > MAX_COLUMNS:
        raise TooLargeError(f"The file has {len(header)} columns; the limit is {MAX_COLUMNS}.")


def check_distinct(header: Sequence[str], fields: Fields, found: Positions) -> None:
    """Refuse a header in which a column that was found by its name has a namesake."""
    names = [plain_name(name) for name in header]
    for name, (column, *_) in found.items():
        if name not in fields.chosen and names[column] and names.count(names[column]) > 1:
            raise InputError(f"Two columns are called {header[column]!r}. Remove one.")


def check_complete(header: Sequence[str], fields: Fields, found: Positions) -> None:
    missing = fields.missing(header, found)
    if missing and fields.setting:
        raise OpenQuestionsError(ask_for_columns(header, fields, missing, {}))
    if missing:
        advice = f"Put {', '.join(map(repr, missing))} in the header."
        raise InputError(f"{_describe_lack(header, fields, missing)} {advice}")


def ask_for_columns(
    header: Sequence[str], fields: Fields, missing: list[str], likely: Mapping[str, int]
) -> list[Question]:
    """Return a question for each missing field. `likely` has columns whose cells would fit."""
    text = f"{_describe_lack(header, fields, missing)} Give its name, or its position from 1."
    unknown = "POSITION" if any(map(looks_like_data, header)) else "NAME"
    return [
        Question(
            text,
            f"{fields.setting}.{name}",
            name_for_users(header, likely[name]) if name in likely else unknown,
        )
        for name in missing
    ]


def name_for_users(header: Sequence[str], column: int) -> str | int:
    """Return a column's name or, if that is empty or may be someone's id, its position from 1."""
    is_safe = header[column].strip() and not any(map(looks_like_data, header))
    return header[column].strip()[:100] if is_safe else column + 1


def describe_columns(header: Sequence[str], found: Positions) -> dict[str, str]:
    """Return the name of each field's column, for a receipt."""
    names = {
        field: [name_for_users(header, c) for c in columns] for field, columns in found.items()
    }
    return {
        field: " + ".join(name if isinstance(name, str) else f"column {name}" for name in own)
        for field, own in names.items()
    }


def _describe_lack(header: Sequence[str], fields: Fields, missing: list[str]) -> str:
    if any("\0" in cell for cell in header):
        raise InputError(NOT_TEXT)
    if any(map(looks_like_data, header)):
        # The row may hold device ids, which must not reach an error.
        forms = ", ".join(shape_of(cell) for cell in header[:30])
        found = f"The first row looks like data, not a header. Its cells have the forms {forms}."
    else:
        shown = [shape_of(c) if re.search(r"\d", c) else c.strip()[:40] for c in header[:30]]
        found = f"Columns found: {', '.join(shown)}."
    others = fields.stand_ins[:1] if fields.required[0] in missing else ()
    return f"No column for {' or '.join([*missing, *others])}. {found}"


def looks_like_data(cell: str) -> bool:
    """Return True for an address, a time or a long number, which no column is called."""
    cell = cell.replace("802.1", "")
    return bool(re.search(r"\w@\w|\d{5}|\d[:./-]\d|(?:[0-9A-Fa-f]{2}[:-]){3}", cell))
