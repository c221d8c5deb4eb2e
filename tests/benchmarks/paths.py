"""`FuzzyCMedoids` beside RapidFuzz with FasterPAM, on simulated paths."""

import multiprocessing

import kmedoids
import numpy as np
import polars as pl
import psutil
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from footpath.path_gender import FuzzyCMedoids
from footpath.path_gender.distances import Distinct
from footpath.path_gender.search import objective
from footpath.simulator import simulate
from tests.benchmarks.measure import target, timed, watching


def mall_paths(count):
    mall = simulate(count, seed=21, visits=4)
    letter = pl.Series(mall.mall.categories).rank("dense").gather(mall.stays["store"])
    stays = mall.stays.with_columns(step=pl.Series(list("-ABCDEFGHIJK")).gather(letter))
    stays = stays.filter((pl.col("step") != pl.col("step").shift()).over("visit").fill_null(True))
    paths = stays.group_by("visit", maintain_order=True).agg(pl.col("step").str.join())["step"]
    return paths.filter(paths.str.len_chars() > 1).head(count).to_list()


def peer(paths, k):
    distance = cdist(paths, paths, scorer=Levenshtein.distance, dtype=np.int32, workers=-1)
    return [paths[medoid] for medoid in kmedoids.fasterpam(distance, k, random_state=0).medoids]


def a_million():
    rng = np.random.default_rng(0)
    distinct = [
        row[: 6 + row[0] % 6].tobytes().decode()
        for row in rng.integers(65, 76, (201_000, 12), np.uint8)
    ]
    FuzzyCMedoids(8, random_state=0).fit(
        distinct + [distinct[i] for i in rng.integers(0, 20_000, 799_000)]
    )


def main():
    paths = mall_paths(20_000)
    distinct = Distinct.of(paths)
    for k in (2, 5, 10):
        seconds, model = timed(lambda k=k: FuzzyCMedoids(k, random_state=0).fit(paths))
        taken, medoids = timed(lambda k=k: peer(paths, k), 1)
        print(
            f"{len(paths):,} paths, {len(distinct.paths):,} distinct, k = {k}: {seconds:.3f} s against {taken:.2f} s"
        )
        target(f"speed against FasterPAM, k = {k}", taken / seconds, ">=", 25)
        theirs = objective(distinct.distances(medoids), distinct.weights(), 2)
        target(f"fuzzy objective against its medoids', k = {k}", model.objective_ / theirs, "<=", 1)
    child = multiprocessing.get_context("spawn").Process(target=a_million)
    child.start()
    with watching([psutil.Process(child.pid)]) as used:
        child.join()
    assert child.exitcode == 0
    target("MiB for a million paths, 200,000 distinct", used.mib, "<=", 1024)
