"""The frame in which the attribute classifier hands predictions to the gateway."""

import polars as pl

PREDICTIONS = pl.Schema(
    {
        "customer_id": pl.String(),
        "visitor": pl.UInt64(),
        "enrolled": pl.Boolean(),
        # A `CustomerPredictions` as JSON. It is served as it is stored, which keeps lookups fast.
        "document": pl.String(),
    }
)
# Why one customer's value is unknown, although the attribute has a model.
NOT_SEEN = "no stay was seen"
ONLY_NEW_PLACES = "no job has run since their places were added"
NOT_CONFIDENT = "no value is over min_confidence"
