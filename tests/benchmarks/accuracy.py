"""AUC on withheld people, beside an analyst's own models and the published methods."""

import tomllib

import numpy as np
import polars as pl

from footpath.simulator import simulate
from tests.benchmarks.measure import target
from tests.support.baselines import analyst_features, analyst_models, mean_auc
from tests.support.deployment import Deployment
from tests.support.venues import analyse, load, reference, table

PUBLISHED = ("svm", "medoids", "crisp", "fuzzy-knn", "paths")


def scores(venue, truth, methods):
    """{attribute: {method: AUC}}, and the withheld customers."""
    found = {}
    for method in methods:
        venue.configure({"model": {"method": method}})
        attributes = analyse(venue)["attributes"]
        rows = (
            table(venue, "predictions")
            .join(truth, "customer_id", "left", suffix="_true")
            .filter(pl.col("visits") > 0)
        )
        for name, facts in attributes.items():
            withheld = rows.filter(pl.col(name).is_null())
            chances = withheld.select(f"p_{name}_{value}" for value in facts["values"]).to_numpy()
            found.setdefault(name, {})[method] = mean_auc(
                withheld[f"{name}_true"], chances, facts["values"]
            )
    seconds = pl.col("start", "end").str.to_datetime(time_zone="UTC").dt.epoch("s")
    x = analyst_features(table(venue, "stays").with_columns(seconds), rows["customer_id"])
    for name in attributes:
        known = rows[name].is_not_null().to_numpy()
        for label, model in analyst_models().items():
            chances = model.fit(x[known], rows[name].drop_nulls().to_numpy()).predict_proba(
                x[~known]
            )
            found[name][label] = mean_auc(
                rows[f"{name}_true"].filter(~known), chances, model.classes_
            )
    return found, withheld["customer_id"]


def gain(title, aucs):
    print(f"{title}: " + ", ".join(f"{method} {auc:.4f}" for method, auc in aucs.items()))
    return aucs["default"] - max(aucs[name] for name in analyst_models())


def main():
    with Deployment() as deployment:
        client, gains = deployment.serve().client(), []
        for name in ("nantes-diaries", "pakdd-shop"):
            folder, venue = reference("data", name), client.venue(name)
            venue.configure(tomllib.loads((folder / "venue.toml").read_text()))
            venue.put_places(folder / "places.csv")
            venue.put_people(folder / "people.csv")
            venue.upload(folder / "sightings.csv")
            truth = pl.read_csv(folder / "truth.csv").rename({"device": "customer_id"})
            for attribute, aucs in scores(venue, truth, ["default", *PUBLISHED])[0].items():
                gains.append(gain(f"{name} {attribute}", aucs))
                target(f"gain on {name} {attribute}", gains[-1], ">=", 0)
        target("mean gain on the public tasks", np.mean(gains), ">=", 0.01)

        mall = simulate(12_000, seed=22)
        found, withheld = scores(
            load(client.venue("mall"), mall, attributes=("gender", "age")), mall.truth, ["default"]
        )
        rows = mall.truth.with_row_index().filter(pl.col("customer_id").is_in(withheld.implode()))
        for attribute, aucs in found.items():
            best = mall.best_probabilities()[attribute][rows["index"]]
            aucs["best possible"] = mean_auc(rows[attribute], best, sorted(set(rows[attribute])))
            ours = gain(f"simulated {attribute}", aucs)
            gap = aucs["best possible"] - aucs["default"] + ours
            target(f"share of the gap closed, simulated {attribute}", ours / gap, ">=", 0.3)
