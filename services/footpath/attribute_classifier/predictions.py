"""The rule that turns probabilities into what a campaign system is told."""

import numpy as np
import polars as pl

from footpath.shared.domain.predictions import NOT_CONFIDENT, NOT_SEEN, ONLY_NEW_PLACES, PREDICTIONS
from footpath.shared.domain.stays import STATED
from footpath.shared.schemas.report import AttributeModel


def predict_attribute(
    visitors: pl.DataFrame,
    name: str,
    model: AttributeModel,
    probabilities: np.ndarray | None,
    min_confidence: float,
) -> pl.Series:
    """Return a struct for each visitor, with the fields of the API's `Attribute`.

    `probabilities` is (visitor, value), or None if the attribute has no model.
    """
    chances: pl.Series | pl.Expr = pl.lit(None, pl.String)
    best: pl.Series | pl.Expr = pl.lit(None, pl.String)
    confident = np.zeros(visitors.height, bool)
    if probabilities is not None:
        # The rule is applied to the figures as they are shown.
        shown = probabilities.round(4)
        chances = pl.DataFrame(shown, model.values, orient="row").to_struct()
        best = pl.Series(model.values).gather(shown.argmax(axis=1))
        confident = shown.max(axis=1) > min_confidence
    stated = pl.col(STATED + name)
    reason = pl.coalesce(
        pl.lit(model.reason, pl.String),
        pl.when(pl.col("visits") == 0).then(pl.lit(NOT_SEEN)),
        pl.when(~pl.col("has_stays")).then(pl.lit(ONLY_NEW_PLACES)),
        pl.when(pl.Series(~confident)).then(pl.lit(NOT_CONFIDENT)),
    )
    source = (
        pl.when(stated.is_not_null())
        .then(pl.lit("stated"))
        .when(reason.is_null())
        .then(pl.lit("predicted"))
        .otherwise(pl.lit("unknown"))
    )
    attribute = pl.struct(
        value=pl.coalesce(stated, pl.when(reason.is_null()).then(best)),
        source=source,
        probabilities=pl.when(stated.is_null()).then(chances),
        reason=pl.when(stated.is_null()).then(reason),
    )
    return visitors.select(attribute.alias(name)).to_series()


def render_documents(
    visitors: pl.DataFrame, mixes: pl.DataFrame, attributes: list[pl.Series]
) -> pl.DataFrame:
    """Return the frame of predictions. `mixes` has a column for each pattern."""
    has_stays = pl.col("has_stays")
    pattern: pl.Expr = pl.lit(None, pl.String)
    patterns: pl.Expr = pl.lit("{}")
    if mixes.width:
        main = pl.Series(mixes.columns).gather(mixes.to_numpy().argmax(axis=1))
        pattern = pl.when(has_stays).then(main)
        shown = mixes.select(pl.all().round(2)).to_struct().struct.json_encode()
        patterns = pl.when(has_stays).then(shown).otherwise(patterns)
    by_name = pl.DataFrame(attributes).to_struct().struct.json_encode() if attributes else "{}"
    head = pl.struct("customer_id", "visits", pattern=pattern).struct.json_encode()
    # The pieces are joined as text, since a struct cannot be empty in only some of its rows.
    document = pl.concat_str(
        head.str.strip_suffix("}"),
        pl.lit(',"patterns":'),
        patterns,
        pl.lit(',"attributes":'),
        pl.lit(by_name),
        pl.lit("}"),
    )
    return visitors.with_columns(document=document).select(PREDICTIONS.names())
