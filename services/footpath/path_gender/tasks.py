import numpy as np
import polars as pl
from celery import shared_task

from footpath.path_gender.distances import memberships
from footpath.path_gender.medoids import FuzzyCMedoids
from footpath.shared.stays import visits_of
from footpath.shared.work import LeasedTask, Output, Work


@shared_task(base=LeasedTask, name="path-gender.fit")
def fit(work: Work) -> Output:
    spec = work.spec
    visits = [visits_of(work.read("stays", shard), spec.places) for shard in range(spec.shards)]
    paths = sorted(pl.concat(visits)["path"].to_list()) or [[0]]
    medoids = FuzzyCMedoids(12, random_state=spec.settings.seed).fit(paths).medoids_
    for shard, frame in enumerate(visits):
        shares = np.zeros((work.read("visitors", shard).height, len(medoids)))
        np.add.at(shares, frame["row"].to_numpy(), memberships(frame["path"].to_list(), medoids))
        work.write("paths", shard, pl.DataFrame(shares, orient="row"))
    return {}
