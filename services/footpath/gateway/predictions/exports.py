"""Reading all of a venue's predictions as frames, for predictions.csv and for audiences."""

from collections.abc import Iterator

import polars as pl
import sqlalchemy as sa

from footpath.gateway.predictions.published import Published
from footpath.gateway.predictions.tables import customers
from footpath.shared.schemas.report import Report

_SLICE = 25_000


def _document_type(report: Report) -> pl.Struct:
    attributes = {
        name: pl.Struct(
            {
                "value": pl.String,
                "source": pl.String,
                "probabilities": pl.Struct(dict.fromkeys(attribute.values or ["-"], pl.Float64)),
            }
        )
        for name, attribute in report.attributes.items()
    }
    fields = {"customer_id": pl.String, "visits": pl.Int64, "pattern": pl.String}
    return pl.Struct({**fields, **({"attributes": pl.Struct(attributes)} if attributes else {})})


def prediction_slices(published: Published) -> Iterator[pl.DataFrame]:
    """Yield each customer's `document` and its fields, by id. There is at least one slice."""
    query = sa.select(customers.c.document).filter_by(venue_id=published.venue.id, deleted_at=None)
    query = query.order_by(customers.c.customer_id).execution_options(yield_per=_SLICE)
    found, dtype = published.connection.scalars(query), _document_type(published.report)
    documents = found.fetchmany(_SLICE)
    while True:
        frame = pl.Series("document", documents, pl.String).to_frame()
        yield frame.with_columns(fields=pl.col("document").str.json_decode(dtype)).unnest("fields")
        if not (documents := found.fetchmany(_SLICE)):
            return


def as_csv_columns(predictions: pl.DataFrame, report: Report) -> pl.DataFrame:
    """Return a slice with the columns of predictions.csv."""
    columns = {name: predictions[name] for name in ("customer_id", "visits", "pattern")}
    by_name = predictions["attributes"].struct.unnest() if report.attributes else pl.DataFrame()
    for name, attribute in report.attributes.items():
        value, source, probabilities = by_name.get_column(name).struct.unnest()
        columns[name] = value.set(source != "stated", None)
        columns[f"predicted_{name}"] = value.fill_null("unknown").set(source == "stated", None)
        for option, column in zip(attribute.values, probabilities.struct.unnest(), strict=False):
            columns[f"p_{name}_{option}"] = column
    return pl.DataFrame(columns)
