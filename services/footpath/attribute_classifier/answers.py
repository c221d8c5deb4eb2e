"""The rule that turns probabilities into what a campaign system is told."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from footpath.shared.domain.stays import STATED

NOT_SEEN = "no stay was seen"
NOT_CONFIDENT = "no value is over min_confidence"


@dataclass
class Prediction:
    attribute: str
    values: list[str]
    # (visitor, value), or None if there is no model.
    probabilities: np.ndarray | None
    # Why no value may be named for anyone, if that is so.
    objection: str | None


def answer_for(prediction: Prediction, visitors: pl.DataFrame, min_confidence: float) -> pl.Series:
    """A struct a visitor: value, source, probabilities, reason."""
    chances: pl.Series | pl.Expr = pl.lit(None, pl.String)
    best: pl.Series | pl.Expr = pl.lit(None, pl.String)
    confident = np.zeros(visitors.height, bool)
    if prediction.probabilities is not None:
        # The rule is applied to the figures as they are shown.
        shown = prediction.probabilities.round(4)
        chances = pl.DataFrame(shown, prediction.values, orient="row").to_struct()
        best = pl.Series(prediction.values).gather(shown.argmax(axis=1))
        confident = shown.max(axis=1) > min_confidence
    stated = pl.col(STATED + prediction.attribute)
    reason = pl.coalesce(
        pl.lit(prediction.objection, pl.String),
        pl.when(pl.col("visits") == 0).then(pl.lit(NOT_SEEN)),
        pl.when(pl.Series(~confident)).then(pl.lit(NOT_CONFIDENT)),
    )
    source = (
        pl.when(stated.is_not_null())
        .then(pl.lit("stated"))
        .when(reason.is_null())
        .then(pl.lit("predicted"))
        .otherwise(pl.lit("unknown"))
    )
    answer = pl.struct(
        value=pl.coalesce(stated, pl.when(reason.is_null()).then(best)),
        source=source,
        probabilities=pl.when(stated.is_null()).then(chances),
        reason=pl.when(stated.is_null()).then(reason),
    )
    return visitors.select(answer.alias(prediction.attribute)).to_series()


def render(visitors: pl.DataFrame, mixes: pl.DataFrame, answers: list[pl.Series]) -> pl.DataFrame:
    """Each visitor's `answer` as JSON, ready to serve."""
    seen = pl.col("visits") > 0
    pattern: pl.Expr = pl.lit(None, pl.String)
    patterns: pl.Expr = pl.lit("{}")
    if mixes.width:
        pattern = pl.when(seen).then(
            pl.Series(mixes.columns).gather(mixes.to_numpy().argmax(axis=1))
        )
        shown = mixes.select(pl.all().round(2)).to_struct().struct.json_encode()
        patterns = pl.when(seen).then(shown).otherwise(patterns)
    attributes = pl.DataFrame(answers).to_struct().struct.json_encode() if answers else pl.lit("{}")
    head = pl.struct("customer_id", "visits", pattern=pattern).struct.json_encode()
    answer = pl.concat_str(
        head.str.strip_suffix("}"),
        pl.lit(',"patterns":'),
        patterns,
        pl.lit(',"attributes":'),
        attributes,
        pl.lit("}"),
    )
    return visitors.select("customer_id", "visitor", "enrolled", answer=answer)
