"""Reading a people file into pseudonyms and stated attributes."""

import re
import unicodedata
from collections.abc import Collection

import polars as pl

from footpath.gateway.people.columns import reason_to_drop
from footpath.gateway.web.table_files import Table, read_table, refuse_rows
from footpath.shared.domain.pseudonyms import Pseudonyms
from footpath.shared.domain.stays import DECLINED, STATED
from footpath.shared.errors import InputError, TooLargeError
from footpath.shared.reading.cells import (
    ROUNDED_CAUSE,
    ROUNDED_NUMBER,
    is_blank,
    one_spelling,
    without_placeholders,
)
from footpath.shared.reading.header import DEVICE_NAMES, Fields, MissingColumnError, looks_like_data
from footpath.shared.wording import counted

MAX_PEOPLE_BYTES = 512 << 20
MAX_ATTRIBUTES = 100
_USUAL_DEVICES = 2
_NAMES = {
    "customer_id": "customer_id customer_no customer_number customer member_id member_number "
    "loyalty_id user_id person_id employee_id id",
    "device": DEVICE_NAMES,
}
_OUTPUT_NAMES = r"visits|pattern|customer_id|(?:predicted|p)_.*"


def read_people_file(
    content: bytes,
    pseudonyms: Pseudonyms,
    attributes: list[str] | None,
    *,
    partial: bool,
    stored: Collection[str] = (),
) -> tuple[pl.DataFrame, list[str]]:
    """Return a row for each device (line, device, visitor, customer_id, stated:A), and notes.

    A `partial` file updates customers, so it may lack devices and attributes. `stored` names the
    attributes that it adds to.
    """
    try:
        table = read_table(content, Fields(_NAMES, ("device",)), MAX_PEOPLE_BYTES)
    except MissingColumnError:
        if not partial:
            raise
        table = read_table(content, Fields(_NAMES, ("customer_id",)), MAX_PEOPLE_BYTES)
    stated, notes = _attributes(table, attributes, partial, stored)
    rows = table.cells.select("line", table.field("device"), table.field("customer_id"))
    # An id such as `..` is somebody's own, unless it stands on more rows than a person has devices.
    is_personal = pl.len().over("customer_id") <= _USUAL_DEVICES
    rows = rows.with_columns(
        without_placeholders(pl.col("device")),
        without_placeholders(pl.col("customer_id"), keep_signs=is_personal),
    )
    if placeholders := rows["device"].null_count() - table.field("device").null_count():
        notes.append(
            f"In {counted(placeholders, 'row')} of the people file, the device is a placeholder "
            "such as NULL, and was read as a blank."
        )
    for name in ("device", "customer_id"):
        cells = pl.col(name)
        refuse_rows(rows, cells.str.contains(ROUNDED_NUMBER), f"has a {name} that {ROUNDED_CAUSE}")
        refuse_rows(rows, cells.str.len_chars() > 256, f"has a {name} over 256 characters")
    written, named = rows["device"], "customer_id" in table.columns
    rows = rows.with_columns(device=pseudonyms.devices(written))
    if not named:
        rows = rows.with_columns(customer_id=written)
        rows = rows.with_columns(pl.min("customer_id").over("device"))
    cause = f"has no {'customer_id' if named else 'device'}, or a placeholder such as NULL"
    refuse_rows(rows, pl.col("customer_id").is_null(), cause)
    owner = pl.col("customer_id")
    shared = pl.col("device").is_not_null() & (owner != owner.first().over("device"))
    refuse_rows(rows, shared, "gives another customer's device to a second one")
    rows = rows.with_columns(*stated, visitor=pseudonyms.customers(rows["customer_id"]))
    for column in stated:
        first = pl.col(column.name).first(ignore_nulls=True).over("visitor")
        name = column.name.removeprefix(STATED)
        advice = " To leave that column out, list the others in the setting 'attributes'."
        refuse_rows(rows, pl.col(column.name) != first, f"gives a customer a second {name}", advice)
    return rows, notes


def attribute_name(header: str) -> str:
    return " ".join(unicodedata.normalize("NFC", header).lower().split())


def _attributes(
    table: Table, chosen: list[str] | None, partial: bool, stored: Collection[str]
) -> tuple[list[pl.Series], list[str]]:
    columns: dict[str, pl.Series] = {}
    notes, wanted = [], chosen and [attribute_name(name) for name in chosen]
    owners = table.column(table.columns.get("customer_id", table.columns.get("device", 0)))
    for position, header in enumerate(table.header):
        name = attribute_name(header)
        if position in table.columns.values() or (wanted is not None and name not in wanted):
            continue
        if not name and table.is_empty(position):
            continue
        if len(columns) > MAX_ATTRIBUTES:
            break
        values, reason = _values(table.column(position)), _unusable(name)
        if not reason and wanted is None:
            reason = reason_to_drop(header, values, owners, name in stored)
        if reason:
            shown = repr(header) if name and not looks_like_data(name) else str(position + 1)
            notes.append(f"The people file's column {shown} was dropped unstored: {reason}.")
        elif name in columns:
            raise InputError(f"Two columns are called {header!r}. Remove one.")
        else:
            columns[name] = values.alias(STATED + name)
    if len(columns) > MAX_ATTRIBUTES:
        raise TooLargeError(f"The file has over {MAX_ATTRIBUTES} attributes, the limit.")
    if notes and wanted is None:
        notes.append("To keep other columns, list all that you want in the setting 'attributes'.")
    if not partial and (missing := [name for name in wanted or () if name not in columns]):
        raise InputError(
            f"The setting 'attributes' names {missing[0]!r}, but the file has no such attribute. "
            f"Columns found: {', '.join(table.header[:30])}."
        )
    return list(columns.values()), notes


def _unusable(name: str) -> str | None:
    if not name or len(name) > 200 or re.search(r"\S@\S", name):
        return "it has no usable name"
    return "the results use that name" if re.fullmatch(_OUTPUT_NAMES, name) else None


def _values(cells: pl.Series) -> pl.Series:
    cell = pl.lit(cells).str.replace_all(r"\s+", " ")
    word = cell.str.to_lowercase()
    value = pl.when(word == DECLINED).then(word).otherwise(cell.str.head(256))
    return one_spelling(
        pl.select(pl.when(~is_blank(cell), word != "unknown").then(value)).to_series()
    )
