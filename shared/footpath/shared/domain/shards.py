"""Dividing devices or visitors among tasks. A shard is a range of pseudonyms."""

import polars as pl
from pydantic import BaseModel

_PSEUDONYMS = 1 << 64


class Shard(BaseModel):
    number: int = 0
    of: int = 1

    def has(self, column: str) -> pl.Expr:
        """Return whether the pseudonym in a column belongs to this shard."""
        low, high = (edge * _PSEUDONYMS // self.of for edge in (self.number, self.number + 1))
        return pl.col(column).is_between(pl.lit(low, pl.UInt64), pl.lit(high - 1, pl.UInt64))
