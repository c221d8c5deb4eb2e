"""footpath footfall: a period's figures, from a server's venue or from files."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click
import polars as pl

from footpath.cli.run import Inputs, finish, loaded_venue
from footpath.client import Client, VenueClient
from footpath.shared.errors import InputError, validated
from footpath.shared.schemas.footfall import Footfall, FootfallQuery

_COLUMNS = (
    "visitors",
    "visits",
    "new_visitors",
    "mean_visit_seconds",
    "passes",
    "capture_rate",
    "rests_on",
)


@contextmanager
def _venue(inputs: Inputs, query: FootfallQuery) -> Iterator[VenueClient]:
    if inputs.sightings:
        with loaded_venue(inputs) as venue:
            if query.pattern or query.attribute:
                finish(venue, venue.start_job())
            elif problem := venue.wait_until_up_to_date().problem:
                raise InputError(problem)
            yield venue
        return
    url, key = os.environ.get("FOOTPATH_URL"), os.environ.get("FOOTPATH_API_KEY")
    if not (url and key and inputs.name):
        raise InputError(
            "Give sensor logs or, with FOOTPATH_URL and FOOTPATH_API_KEY, --name VENUE."
        )
    if inputs.places or inputs.people or inputs.ignore or inputs.venue or inputs.timezone:
        raise InputError("Files and settings are sent only along with sensor logs.")
    with Client(url, key) as client:
        yield client.venue(inputs.name)


def print_footfall(inputs: Inputs, asked: dict[str, Any], form: str) -> None:
    query = validated(FootfallQuery, {name: value for name, value in asked.items() if value})
    parameters = query.model_dump(mode="json", exclude_unset=True)
    with _venue(inputs, query) as venue:
        if form == "csv":
            with venue.client.stream(
                "GET", f"{venue.path}/footfall.csv", params=parameters
            ) as sent:
                click.echo(sent.read(), nl=False)
            return
        found = venue.footfall(**parameters)
    click.echo(found.model_dump_json(indent=1) if form == "json" else describe(found))


def describe(found: Footfall) -> str:
    lines = []
    for period in filter(None, [found, found.compared]):
        rows = [*map(dict, period.rows), {**dict(period.totals), "key": "total"}]
        table = pl.DataFrame(rows, infer_schema_length=None, strict=False)
        known = [name for name in _COLUMNS if table[name].count()]
        remark = (
            pl.when("hidden").then(pl.lit("under 11 people")).when("has_gap").then(pl.lit("gap"))
        )
        table = table.select(
            pl.col("key").cast(pl.String).alias(" "),
            pl.col(known).cast(pl.String).fill_null("-"),
            remark.otherwise(pl.lit("")).alias("  "),
        )
        table = table.rename(
            {"visitors": "devices"} if period.unit == "devices" else {}, strict=False
        )
        with pl.Config(
            tbl_formatting="NOTHING",
            tbl_hide_dataframe_shape=True,
            tbl_hide_column_data_types=True,
            tbl_cell_alignment="RIGHT",
            tbl_rows=-1,
            tbl_cols=-1,
            tbl_width_chars=1000,
            fmt_str_lengths=256,
        ):
            lines += [f"From {period.from_} to {period.to}" if period.to else "", str(table), ""]
    if change := found.change:
        growth = {name: vars(change)[name] for name in ("visitors", "visits")}
        said = ", ".join(f"{name} {one:+.1%}" for name, one in growth.items() if one is not None)
        lines += [f"Change: {said}{', touched by a gap' * change.has_gap}."] if said else []
    notes = [*found.notes, *(found.compared.notes if found.compared else [])]
    return "\n".join([*lines, *dict.fromkeys(notes), *(gap.message for gap in found.gaps)]).strip()
