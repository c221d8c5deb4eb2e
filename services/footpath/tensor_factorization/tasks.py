import numpy as np
import polars as pl
from celery import shared_task

from footpath.shared.work import LeasedTask, Output, Work
from footpath.tensor_factorization.factorization import factorize
from footpath.tensor_factorization.tensor import hours_stayed


@shared_task(base=LeasedTask, name="tensor-factorization.fit")
def fit(work: Work) -> Output:
    spec = work.spec
    shards = [work.read("visitors", shard) for shard in range(spec.shards)]
    firsts = np.cumsum([0, *map(len, shards)])
    rank = pl.concat(shards)["fingerprint"].rank("ordinal").to_numpy() - 1
    stays = pl.concat(
        work.read("stays", shard).with_columns(pl.col("row") + int(firsts[shard]))
        for shard in range(spec.shards)
    )
    stays = stays.with_columns(row=rank[stays["row"].to_numpy()])
    x = hours_stayed(stays, len(rank), len(spec.places.items), spec.settings.zone)
    factors = factorize(x, spec.settings.patterns.count or 5, spec.settings.seed)
    names = [
        f"{number}. {spec.places.names[places.argmax()]}, {times.argmax()}h"
        for number, (places, times) in enumerate(
            zip(factors.places.T, factors.times.T, strict=True), 1
        )
    ]
    hours = factors.visitors[rank]
    mixes = hours / np.maximum(hours.sum(axis=1, keepdims=True), 1e-300)
    for shard in range(spec.shards):
        work.write(
            "mixes",
            shard,
            pl.DataFrame(mixes[firsts[shard] : firsts[shard + 1]], names, orient="row"),
        )
    shares = mixes.sum(axis=0) / max(mixes.sum(), 1)
    return {
        "patterns": [{"name": n, "share": s} for n, s in zip(names, shares.tolist(), strict=True)]
    }
