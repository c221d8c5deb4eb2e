"""The result files: predictions, stays and visits as CSV."""

from collections.abc import Iterator
from typing import IO, Any

import polars as pl
import sqlalchemy as sa

from footpath.gateway.predictions.published import Published
from footpath.gateway.sightings.purges import erased_people
from footpath.gateway.web.spreadsheets import write_csv
from footpath.shared.domain.pseudonyms import as_text
from footpath.shared.domain.sightings import read_stays
from footpath.shared.domain.stays import SECOND_US, number_visits, starts_run, visits_of
from footpath.shared.storage.tables import customers

_SLICE = 100_000
_OWN_COLUMNS = ("visitor", "start", "end")


def answer_slices(published: Published, *more: sa.Column[Any]) -> Iterator[pl.DataFrame]:
    """The customers' answers, decoded, in order of id. There is at least one slice."""
    attributes = {
        name: pl.Struct(
            {
                "value": pl.String,
                "source": pl.String,
                "probabilities": pl.Struct(dict.fromkeys(facts["values"] or ["-"], pl.Float64)),
            }
        )
        for name, facts in published.report["attributes"].items()
    }
    shape = {"customer_id": pl.String, "visits": pl.Int64, "pattern": pl.String}
    dtype = pl.Struct({**shape, **({"attributes": pl.Struct(attributes)} if attributes else {})})
    query = (
        sa.select(customers.c.answer, *more)
        .where(customers.c.venue_id == published.venue.id, customers.c.deleted_at.is_(None))
        .order_by(customers.c.customer_id)
    )
    schema = {column.name: column.type.python_type for column in query.selected_columns}
    found = published.connection.execute(query.execution_options(yield_per=_SLICE // 4))
    rows: Any = found.fetchmany(_SLICE // 4)
    while True:
        frame = pl.DataFrame(list(zip(*rows, strict=True)), schema, orient="col")
        yield frame.with_columns(decoded=pl.col("answer").str.json_decode(dtype)).unnest("decoded")
        if not (rows := found.fetchmany(_SLICE // 4)):
            return


def as_predictions(answers: pl.DataFrame, report: dict[str, Any]) -> pl.DataFrame:
    """The columns of predictions.csv."""
    columns = {name: answers[name] for name in ("customer_id", "visits", "pattern")}
    attributes = answers["attributes"].struct.unnest() if report["attributes"] else pl.DataFrame()
    for name, facts in report["attributes"].items():
        value, source, chances = attributes.get_column(name).struct.unnest()
        columns[name] = value.set(source != "stated", None)
        columns[f"predicted_{name}"] = value.fill_null("unknown").set(source == "stated", None)
        for option, chance in zip(facts["values"], chances.struct.unnest(), strict=False):
            columns[f"p_{name}_{option}"] = chance
    return pl.DataFrame(columns)


def write_predictions(published: Published, file: IO[bytes]) -> None:
    write_csv(file, (as_predictions(part, published.report) for part in answer_slices(published)))


def _stay_slices(published: Published) -> Iterator[pl.DataFrame]:
    """Slices of whole visitors, in an order that does not depend on the secret."""
    # An erasure may be recorded, and its parts not yet rewritten.
    erased = erased_people(published.connection, published.venue.id).implode()
    shown = published.may_be_shown & ~pl.col("visitor").is_in(erased)
    stays = read_stays(published.runtime.store, published.connection, published.venue.id, shown)
    if published.hidden_places:
        # A gap in the numbers would show a visit to a hidden place.
        stays = number_visits(stays, published.spec.settings, "visitor")
    heads = stays.with_row_index("first").filter(starts_run("visitor"))
    heads = heads.with_columns(
        size=pl.col("first").shift(-1, fill_value=stays.height) - pl.col("first")
    )
    heads = heads.sort("customer_id", "fingerprint", "visitor", nulls_last=True)
    heads = heads.with_columns(slice=pl.col("size").cum_sum() // _SLICE)
    for part in heads.partition_by("slice") or [heads]:
        rows = part.select(pl.int_ranges("first", pl.col("first") + pl.col("size"))).to_series()
        yield stays[rows.explode().drop_nulls()]


def _iso_times(zone: str) -> dict[str, pl.Expr]:
    return {
        name: pl.col(f"{name}_us")
        .cast(pl.Datetime("us", "UTC"))
        .dt.convert_time_zone(zone)
        .dt.to_string("%Y-%m-%dT%H:%M:%S%.f%:z")
        for name in ("start", "end")
    }


def write_stays(published: Published, file: IO[bytes]) -> None:
    places = published.spec.places
    names = pl.Series(places.names, dtype=pl.String)
    categories = pl.Series([place.category for place in places.items], dtype=pl.String)
    slices = (
        stays.select(
            as_text(stays["visitor"]),
            "customer_id",
            "visit",
            place=names.gather(stays["place"]),
            category=categories.gather(stays["place"]),
            **_iso_times(published.spec.settings.zone),
            dwell_seconds=((pl.col("end_us") - pl.col("start_us")) / SECOND_US).round(6),
        )
        for stays in _stay_slices(published)
    )
    write_csv(file, slices, _OWN_COLUMNS)


def write_visits(published: Published, file: IO[bytes]) -> None:
    places = published.spec.places
    step = pl.lit(pl.Series(places.categories, dtype=pl.String).implode())
    slices = (
        visits.select(
            as_text(visits["visitor"]),
            "customer_id",
            "visit",
            **_iso_times(published.spec.settings.zone),
            path=step.list.gather(pl.col("path")).list.join(" > "),
        )
        for visits in (visits_of(stays, places, "visitor") for stays in _stay_slices(published))
    )
    write_csv(file, slices, _OWN_COLUMNS)
