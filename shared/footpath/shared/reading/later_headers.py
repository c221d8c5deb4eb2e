"""Headers in the middle of a table, which is what joining two files leaves.

One that agrees with the first header is skipped. Any other refuses the file, because the rows below
it would be read from the wrong columns: device addresses would be stored as sensors' names.
"""

from collections.abc import Mapping, Sequence

import polars as pl

from footpath.shared.errors import InputError
from footpath.shared.reading.header import Fields, Positions
from footpath.shared.reading.layouts import plain_name


def blank_later_headers(
    cells: pl.DataFrame, header: Sequence[str], fields: Fields, columns: Positions
) -> pl.DataFrame:
    """Return the cells, in columns named by position, with each repeated header as an empty row."""
    keys = (*fields.stand_ins, *fields.required)
    required = [str(position) for name in keys for position in columns.get(name, [])]
    if not required or any(cells.schema.get(position) != pl.String for position in required):
        return cells
    positions = [name for name in cells.columns if name.isdigit()]
    first_header = [] if fields.by_position else [plain_name(name) for name in header]
    known = {*first_header, *(name for names in fields.spellings.values() for name in names)} - {""}

    # The last required field of sightings is the time, which has digits in every row of data.
    suspects = cells.filter(~pl.col(required[-1]).str.contains("[0-9@]"))
    if suspects.is_empty():
        return cells
    names = pl.col(positions).cast(pl.String).str.to_lowercase().str.replace_all(r"[\W_]", "")
    suspects = suspects.select("line", names).filter(
        pl.sum_horizontal(pl.col(positions).is_in(known)) >= min(2, len(positions))
    )
    repeats = []
    for row in suspects.group_by(positions).agg("line").iter_rows(named=True):
        written = {int(position): row[position] or "" for position in positions}
        if not _is_header(
            written, fields, [name for name in keys if name in columns], first_header
        ):
            continue
        if not _agrees(written, fields, columns, first_header):
            shown = ", ".join(name if name in known else "?" for name in written.values())
            raise InputError(
                f"The file has a second header, with other columns or another order ({shown}). "
                "It seems to be several files joined. Send each by itself, or order them alike."
            )
        repeats += row["line"]
    is_data = ~pl.col("line").is_in(repeats)
    return cells.with_columns(
        *(pl.when(is_data).then(position) for position in positions), pl.col("ragged") & is_data
    )


def _is_header(
    written: Mapping[int, str], fields: Fields, keys: list[str], first_header: Sequence[str]
) -> bool:
    """Tell a header from a row of data that happens to hold words such as "gate" and "store"."""
    repeats_first = bool(first_header) and all(first_header[n] == written[n] for n in written)
    if "time" in keys or repeats_first:
        return True
    names = set(written.values())
    return len(written) > 1 and all(not names.isdisjoint(fields.spellings[key]) for key in keys)


def _agrees(
    written: Mapping[int, str],
    fields: Fields,
    columns: Mapping[str, Sequence[int]],
    first_header: Sequence[str],
) -> bool:
    field_at = {position: field for field, positions in columns.items() for position in positions}
    for position, name in written.items():
        meanings = {field for field, names in fields.spellings.items() if name in names}
        if field_at.get(position) in meanings:
            continue
        # With no first header to compare, only another field's name tells of another order.
        differs = name != first_header[position] if first_header else bool(meanings)
        if differs:
            return False
    return True
