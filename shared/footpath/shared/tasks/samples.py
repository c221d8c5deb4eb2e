"""Reading visitors back from a job's shards: one shard, or a bounded sample of them all."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import polars as pl

from footpath.shared.domain.stays import DECLINED, STATED, attribute_names, with_stays
from footpath.shared.tasks.work import Work

# More labels of one attribute than this no longer move the scores, but do take memory.
_MOST_LABELLED = 80_000
_MOST_UNLABELLED = 10_000


@dataclass
class Sample:
    """The frames VISITORS and VISITORS_STAYS, and arrays with a row for each visitor."""

    visitors: pl.DataFrame
    stays: pl.DataFrame
    arrays: dict[str, np.ndarray]

    def take(self, rows: np.ndarray) -> Sample:
        visitors, stays = with_stays(self.visitors[rows].with_columns(row=rows), self.stays)
        return Sample(visitors, stays, {name: array[rows] for name, array in self.arrays.items()})


def read_customers(work: Work, shard: int, *arrays: str) -> Sample:
    """Return a shard's visitors who get predictions. They are its first rows."""
    visitors = work.read("visitors", shard).drop_nulls("customer_id")
    stays = work.read("stays", shard).filter(pl.col("row") < visitors.height)
    return Sample(visitors, stays, {name: work.read_arrays(name, shard)[name] for name in arrays})


def _read_everyone(work: Work, shard: int) -> Sample:
    return Sample(work.read("visitors", shard), work.read("stays", shard), {})


def _seen(work: Work) -> pl.LazyFrame:
    """Return every visitor who has a stay, with their `shard` and `row`."""
    shards = (
        work.store.scan([key]).with_row_index("row").with_columns(shard=shard)
        for shard, key in enumerate(work.shard_keys("visitors"))
    )
    return pl.concat(shards).filter(pl.col("has_stays"))


def _gather(work: Work, chosen: pl.DataFrame, read: Callable[[int], Sample]) -> Sample:
    """Return the chosen visitors (`shard`, `row`) in their order, reading a shard at a time."""
    chosen = chosen.select("shard", "row").with_row_index("rank").sort("shard", "row")
    pieces = [
        read(shard).take(chosen.filter(shard=shard)["row"].to_numpy())
        for shard in range(work.spec.shards)
    ]
    first_rows = accumulate((piece.visitors.height for piece in pieces), initial=0)
    joined = Sample(
        pl.concat(piece.visitors for piece in pieces),
        pl.concat(piece.stays.with_columns(pl.col("row") + next(first_rows)) for piece in pieces),
        {name: np.vstack([piece.arrays[name] for piece in pieces]) for name in pieces[0].arrays},
    )
    del pieces
    return joined.take(chosen["rank"].arg_sort().to_numpy())


def read_sample(work: Work, limit: int) -> Sample:
    """Return a sample that no secret or sharding can change: the first by a hash of their stays."""
    first = _seen(work).select("shard", "row", "fingerprint").sort("fingerprint").head(limit)
    return _gather(work, first.collect(), lambda shard: _read_everyone(work, shard))


def read_training_sample(work: Work, *arrays: str) -> Sample:
    """Return the labelled customers, and some others to show which features occur."""
    seen = _seen(work).drop_nulls("customer_id").sort("fold_hash", "fingerprint").collect()
    wanted = pl.int_range(pl.len()) < _MOST_UNLABELLED
    for name in attribute_names(seen):
        is_label = (pl.col(STATED + name) != DECLINED).fill_null(False)
        wanted |= is_label & (is_label.cum_sum() <= _MOST_LABELLED)
    return _gather(work, seen.filter(wanted), lambda shard: read_customers(work, shard, *arrays))
