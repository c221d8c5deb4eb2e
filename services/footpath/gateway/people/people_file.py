"""Reading a people file into pseudonyms and stated attributes."""

import re
import unicodedata
from collections.abc import Collection
from typing import Any, NamedTuple

import polars as pl

from footpath.gateway.people.columns import reason_in_cells, reason_in_name
from footpath.gateway.people.key_columns import choose_key_columns, people_fields
from footpath.gateway.people.spellings import merge_spellings
from footpath.gateway.web.table_files import TableFile, read_table, refuse_rows
from footpath.shared.domain.pseudonyms import Pseudonyms
from footpath.shared.domain.sightings import MAX_ID_LENGTH
from footpath.shared.domain.stays import STATED, attribute_names
from footpath.shared.errors import InputError, TooLargeError
from footpath.shared.reading.cells import (
    ROUNDED_CAUSE,
    ROUNDED_NUMBER,
    as_login,
    without_placeholders,
)
from footpath.shared.reading.header import looks_like_data
from footpath.shared.schemas.settings import VenueSettings
from footpath.shared.wording import counted

MAX_PEOPLE_BYTES = 512 << 20
MAX_ATTRIBUTES = 100
_USUAL_DEVICES = 2
_OUTPUT_NAMES = r"visits|pattern|customer_id|(?:predicted|p)_.*"


class PeopleFile(NamedTuple):
    # A row for each device and login, or for a line that has none. It has `line`, `row` (which
    # tells the lines of several sheets apart), and the columns of PEOPLE except `since`.
    rows: pl.DataFrame
    notes: list[str]
    # What the receipt says of how the file was read.
    understood: dict[str, Any]


def read_people_file(
    content: bytes,
    pseudonyms: Pseudonyms,
    settings: VenueSettings,
    *,
    partial: bool,
    stored: Collection[str] = (),
) -> PeopleFile:
    """Read a people file.

    A `partial` file updates customers, so it may lack devices and attributes. `stored` names the
    attributes that it adds to.
    """
    fields = people_fields(settings.people_columns, partial)
    table = read_table(content, fields, MAX_PEOPLE_BYTES, settings.encoding)
    login_fields = choose_key_columns(table, fields)
    stated, notes = _attributes(table, settings, partial, stored)
    rows = _keys(table, login_fields, pseudonyms, notes)
    rows = rows.with_columns(*stated, visitor=pseudonyms.customers(rows["customer_id"]))
    rows = _without_nameless_rows(rows, table, notes)
    for column in stated:
        first = pl.col(column.name).first(ignore_nulls=True).over("visitor")
        name = column.name.removeprefix(STATED)
        advice = " To leave that column out, list the others in the setting 'attributes'."
        refuse_rows(rows, pl.col(column.name) != first, f"gives a customer a second {name}", advice)
    rows = _a_row_for_each_login(rows.with_row_index("row"), login_fields, notes)
    return PeopleFile(rows, table.notes + notes + _on_unsubscribed(table), table.understood())


def _on_unsubscribed(table: TableFile) -> list[str]:
    """Return a note if the list seems to hold people who have withdrawn their consent."""
    says_so = pl.any_horizontal(pl.exclude("line").str.contains("(?i)^unsubscribed$"))
    has_column = any(name.lower().startswith("unsub") for name in table.header)
    if not has_column and not table.cells.select(says_so.any()).item():
        return []
    return ["The people file seems to list unsubscribed contacts. Everyone in it gets predictions."]


def _keys(
    table: TableFile, login_fields: list[str], pseudonyms: Pseudonyms, notes: list[str]
) -> pl.DataFrame:
    """Return each line's `customer_id`, and the pseudonyms of its device and its logins."""
    written = table.cells.select(
        "line", *map(table.field, ["device", "customer_id", *login_fields])
    )
    # An id such as `..` is somebody's own, unless it stands on more rows than a person has devices.
    is_personal = pl.len().over("customer_id") <= _USUAL_DEVICES
    rows = written.with_columns(
        without_placeholders(pl.col("device")),
        without_placeholders(pl.col("customer_id"), keep_signs=is_personal),
        *(as_login(pl.col(name)).alias(name) for name in login_fields),
    )
    if placeholders := rows["device"].null_count() - written["device"].null_count():
        notes.append(
            f"In {counted(placeholders, 'row')} of the people file, the device is a placeholder "
            "such as NULL, and was read as a blank."
        )
    has_ids = "customer_id" in table.columns
    for name in ("device", "customer_id", *([] if "device" in table.columns else login_fields[:1])):
        refuse_rows(
            written, pl.col(name).str.contains(ROUNDED_NUMBER), f"has a {name} that {ROUNDED_CAUSE}"
        )
        is_too_long = pl.col(name).str.len_chars() > MAX_ID_LENGTH
        refuse_rows(rows, is_too_long, f"has a {name} over {MAX_ID_LENGTH} characters")
    keys = ["device", *login_fields]
    hashed = [
        pseudonyms.devices(rows["device"]),
        *(pseudonyms.logins(rows[n]) for n in login_fields),
    ]
    hashes = pl.DataFrame(dict(zip(keys, hashed, strict=True)))
    if not has_ids:
        # The first key serves as the id, in one spelling.
        both = rows.select(text=pl.coalesce(keys)).with_columns(
            hashes.select(key=pl.coalesce(keys))
        )
        rows = rows.with_columns(both.select(customer_id=pl.min("text").over("key")))
    rows = rows.with_columns(hashes)
    owner = pl.col("customer_id")
    shared = pl.col("device").is_not_null() & (owner != owner.first().over("device"))
    refuse_rows(rows, shared, "gives another customer's device to a second one")
    return rows


def _without_nameless_rows(rows: pl.DataFrame, table: TableFile, notes: list[str]) -> pl.DataFrame:
    """Refuse rows that name nobody, except in a mailing list, where a contact may have no login."""
    is_nameless = pl.col("customer_id").is_null()
    cause = "or a placeholder such as NULL"
    if "customer_id" in table.columns:
        advice = (
            " If that is not the ids' column, write customer_id = false under [people_columns]."
        )
        refuse_rows(rows, is_nameless, f"has no customer_id, {cause}", advice)
    elif "device" in table.columns:
        refuse_rows(rows, is_nameless, f"has no device, {cause}")
    elif 2 * rows["customer_id"].null_count() > rows.height:
        refuse_rows(rows, is_nameless, f"has no login, {cause}")
    elif skipped := rows["customer_id"].null_count():
        notes.append(f"Skipped {counted(skipped, 'row')} of the people file, with no login.")
    return rows.filter(~is_nameless)


def _a_row_for_each_login(rows: pl.DataFrame, fields: list[str], notes: list[str]) -> pl.DataFrame:
    """Move the logins into `device`, on rows of their own, unless two customers give one."""
    devices = rows.drop(fields).with_columns(is_login=False)
    if not fields:
        return devices
    logins = pl.concat(devices.with_columns(device=rows[name], is_login=True) for name in fields)
    logins = logins.drop_nulls("device")
    is_shared = pl.col("visitor").n_unique().over("device") > 1
    if shared := logins.filter(is_shared)["device"].n_unique():
        notes.append(
            f"The people file gives {counted(shared, 'login')} to several customers each. "
            "Such a login is none of theirs."
        )
    return pl.concat([devices, logins.filter(~is_shared)])


def with_merged_spellings(
    people: pl.DataFrame, settings: VenueSettings
) -> tuple[pl.DataFrame, list[str]]:
    """Return people whose stated values have one spelling each, and notes on what changed."""
    merged = [_values(name, people[STATED + name], settings) for name in attribute_names(people)]
    return people.with_columns(values for values, _ in merged), [note for _, note in merged if note]


def _values(name: str, cells: pl.Series, settings: VenueSettings) -> tuple[pl.Series, str | None]:
    own = next((own for key, own in settings.values.items() if attribute_name(key) == name), {})
    values, note = merge_spellings(name, cells, own)
    return values.alias(STATED + name), note


def attribute_name(header: str) -> str:
    return " ".join(unicodedata.normalize("NFC", header).lower().split())


def _attributes(
    table: TableFile, settings: VenueSettings, partial: bool, stored: Collection[str]
) -> tuple[list[pl.Series], list[str]]:
    columns: dict[str, pl.Series] = {}
    notes, merges = [], []
    wanted = settings.attributes and [attribute_name(name) for name in settings.attributes]
    owners = table.field(next(n for n in ("customer_id", "device", "login") if n in table.columns))
    for position, header in enumerate(table.header):
        name = attribute_name(header)
        if table.is_taken(position) or (wanted is not None and name not in wanted):
            continue
        if not name and table.is_empty(position):
            continue
        if len(columns) > MAX_ATTRIBUTES:
            break
        reason = _unusable(name) or (
            reason_in_name(header, name in stored) if wanted is None else None
        )
        if not reason:
            values, merge = _values(name, table.column(position), settings)
            if wanted is None:
                reason = reason_in_cells(header, values, owners, name in stored)
        if reason:
            shown = repr(header) if name and not looks_like_data(name) else str(position + 1)
            notes.append(f"The people file's column {shown} was dropped unstored: {reason}.")
        elif name in columns:
            raise InputError(f"Two columns are called {header!r}. Remove one.")
        else:
            columns[name] = values
            merges += [merge] if merge else []
    if len(columns) > MAX_ATTRIBUTES:
        raise TooLargeError(f"The file has over {MAX_ATTRIBUTES} attributes, the limit.")
    if notes and wanted is None:
        notes.append("To keep other columns, list all that you want in the setting 'attributes'.")
    if not partial and (missing := [name for name in wanted or () if name not in columns]):
        raise InputError(
            f"The setting 'attributes' names {missing[0]!r}, but the file has no such attribute. "
            f"Columns found: {', '.join(table.header[:30])}."
        )
    return list(columns.values()), merges + notes


def _unusable(name: str) -> str | None:
    if not name or len(name) > 200 or re.search(r"\S@\S", name):
        return "it has no usable name"
    return "the results use that name" if re.fullmatch(_OUTPUT_NAMES, name) else None
