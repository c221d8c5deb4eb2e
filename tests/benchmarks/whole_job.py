"""The whole job beside an analyst's single script, and the fixed costs of a small one."""

import os
import subprocess
import sys

import celery
import numpy as np
import polars as pl
from kombu.transport.sqlalchemy import Transport
from scipy import sparse
from sklearn.decomposition import NMF
from sklearn.model_selection import cross_val_score

from footpath.simulator import simulate
from tests.benchmarks.measure import target, timed
from tests.benchmarks.recipes import polars_stays
from tests.support.baselines import analyst_features, analyst_models, mean_auc
from tests.support.deployment import FOOTPATH, ROOT, Deployment
from tests.support.servers import Process
from tests.support.venues import analyse, load, settle, table

ATTRIBUTES = ("gender", "age")


def script(folder):
    people, places = (pl.read_csv(folder / f"{name}.csv") for name in ("people", "places"))
    stays = polars_stays(pl.read_csv(folder / "sightings.csv")).rename({"place": "sensor"})
    stays = (
        stays.join(places, "sensor")
        .join(people.select("device", "customer_id"), "device")
        .sort("customer_id", "start")
    )
    customers = people.unique("customer_id").sort("customer_id")
    cells = stays.select(
        (pl.col("end") - pl.col("start")) / 3600,
        pl.col("customer_id").rank("dense") - 1,
        pl.struct("place", pl.col("start") // 3600 % 24).rank("dense") - 1,
    )
    hours, row, column = (series.to_numpy() for series in cells)
    NMF(5, init="nndsvda", beta_loss="kullback-leibler", solver="mu", tol=1e-3).fit(
        sparse.csr_matrix((hours, (row, column)))
    )
    x = analyst_features(stays, customers["customer_id"])
    for name in ATTRIBUTES:
        known, y = customers[name].is_not_null().to_numpy(), customers[name].drop_nulls().to_numpy()
        best = max(
            analyst_models().values(),
            key=lambda model: cross_val_score(model, x[known], y, scoring="roc_auc_ovr").mean(),
        )
        chances = best.fit(x[known], y).predict_proba(x)
        customers = customers.with_columns(
            pl.Series(f"p_{name}_{v}", p) for v, p in zip(best.classes_, chances.T, strict=True)
        )
    return customers


def over_http(venue, folder):
    venue.configure({"timezone": "UTC", "opening_hours": "10:00-22:00"})
    venue.put_places(folder / "places.csv")
    venue.put_people(folder / "people.csv")
    venue.upload(folder / "sightings.csv")
    analyse(venue)
    return table(venue, "predictions")


def auc(predictions, truth, name):
    rows = predictions.join(truth, "customer_id", suffix="_true").filter(pl.col(name).is_null())
    values = sorted(set(truth[name]))
    return mean_auc(
        rows[f"{name}_true"],
        rows.select(f"p_{name}_{value}" for value in values).to_numpy(),
        values,
    )


def bare_app(folder):
    Transport.polling_interval = 0.05
    app = celery.Celery(
        broker=f"sqla+sqlite:///{folder}/queue", backend=f"db+sqlite:///{folder}/results"
    )

    @app.task(name="nothing")
    def nothing():
        return None

    return app


def round_trip(deployment):
    app = bare_app(deployment.folder)
    first = app.send_task("nothing")
    code = f"from tests.benchmarks.whole_job import bare_app; bare_app('{deployment.folder}').worker_main(['worker', '-Psolo'])"
    deployment.processes["bare"] = Process([sys.executable, "-c", code], deployment.log, cwd=ROOT)
    first.get(60)
    return (
        timed(lambda: [app.send_task("nothing").get(interval=0.01) for _ in range(40)], 1)[0] / 40
    )


def fixed_costs(deployment):
    small, outside = simulate(30, seed=28), []
    for n in range(7):
        venue = load(deployment.client().venue(f"small{n}"), small, small.sightings.head(10_000))
        venue.wait_until_read(venue.upload(b"device,sensor,time\na,ap-001,1772445600"))
        settle(venue)
        job = venue.client.wait(venue.start_job())
        _, stays, patterns, paths, attributes = (stage.seconds for stage in job.stages)
        outside.append(
            (job.finished_at - job.created_at).total_seconds()
            - stays
            - max(patterns, paths)
            - attributes
        )
    trip = round_trip(deployment)
    print(
        f"A job of 10,000 sightings spends {np.median(outside):.3f} s outside its 6 stages; a bare round trip takes {trip:.3f} s"
    )
    target(
        "time outside the stages, against as many round trips",
        np.median(outside) / (6 * trip),
        "<=",
        2,
    )

    commands = ([FOOTPATH, "--help"], [sys.executable, "-c", "import numba, polars, sklearn"])
    ours, imports = (
        timed(lambda command=command: subprocess.check_output(command))[0] for command in commands
    )
    print(
        f"footpath --help: {ours:.2f} s; importing numba, polars and scikit-learn: {imports:.2f} s"
    )
    target("--help against the imports", ours / imports, "<=", 0.25)
    code = "from footpath.sessionizer import sessionize; from footpath.simulator import simulate; sessionize(simulate(9).sightings)"
    log = subprocess.check_output(
        [sys.executable, "-c", code], env=os.environ | {"NUMBA_DEBUG_CACHE": "1"}, text=True
    )
    assert "data loaded" in log
    target("kernels compiled again in a new process", log.count("data saved"), "<=", 0)


def main():
    mall = simulate(55_000, seed=27, visits=2.1)
    with Deployment() as deployment:
        mall.write(folder := deployment.folder / "mall")
        analyse(load(deployment.serve().client().venue("warm"), simulate(300)))
        ours, predictions = timed(lambda: over_http(deployment.client().venue("mall"), folder), 1)
        print(f"{mall.sightings.height:,} sightings over HTTP: {ours:.0f} s", flush=True)
        fixed_costs(deployment)
        theirs, scripted = timed(lambda: script(folder), 1)
    print(f"The script: {theirs:.0f} s")
    target("speed against the script", theirs / ours, ">=", 3)
    for name in ATTRIBUTES:
        found = [auc(frame, mall.truth, name) for frame in (predictions, scripted)]
        target(f"{name}: AUC of {found[0]:.3f}, less the script's", found[0] - found[1], ">=", 0)
