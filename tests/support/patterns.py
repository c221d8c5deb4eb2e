"""A simulated mall's tensor, and how well found patterns match the planted ones."""

import tomllib

import numpy as np
import polars as pl
from scipy.optimize import linear_sum_assignment

from footpath.shared.domain.places import Place, Places
from footpath.shared.schemas.settings import VenueSettings
from footpath.shared.schemas.tasks import ModelSpec
from footpath.shared.tasks.samples import Sample
from footpath.tensor_factorization.tensor import hours_stayed
from footpath.tensor_factorization.venue_patterns import find_patterns
from tests.support.venues import reference, table


def true_stays(simulation):
    return simulation.stays.select(
        "habit",
        row="person",
        place="store",
        visit=pl.col("visit").rank("dense").over("person"),
        start_us=(pl.col("start") * 1e6).cast(pl.Int64),
        end_us=(pl.col("end") * 1e6).cast(pl.Int64),
    )


def tensor_and_planted(simulation):
    """The tensor, and (habit, place x hour): the hours that each habit put in each cell."""
    stays, stores = true_stays(simulation), len(simulation.mall.stores)
    habits = len(simulation.mall.habits)
    planted = hours_stayed(stays.with_columns(row="habit"), habits, stores, "UTC").toarray()
    return hours_stayed(stays, len(simulation.groups), stores, "UTC"), planted.reshape(habits, -1)


def shapes(places, times):
    return np.einsum("pk,hk->kph", places, times).reshape(places.shape[1], -1)


def recovery(planted, found):
    """The mean cosine between planted and found shapes, best pairing."""
    unit = [
        rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300)
        for rows in (planted, found)
    ]
    cosines = unit[0] @ unit[1].T
    return cosines[linear_sum_assignment(-cosines)].sum() / len(planted)


def venue_patterns(stays, places, earlier=None, **settings):
    """Return (the stored patterns, their description) of VISITORS_STAYS, as a job finds them."""
    stays = stays.sort("row", "start_us").with_columns(row=pl.col("row").rank("dense") - 1)
    fingerprints = stays.group_by("row", maintain_order=True).agg(
        fingerprint=pl.first("start_us").hash()
    )
    spec = ModelSpec(settings=VenueSettings(timezone="UTC", **settings), places=places)
    patterns, found = find_patterns(Sample(fingerprints, stays, {}), spec, earlier)
    return patterns, found.patterns


def places_of(simulation):
    """The mall's places, in the order in which `true_stays` numbers them."""
    rows = simulation.places.select("sensor", "place", "category").rows()
    return Places(
        items=[Place(name=name, category=kind, sensors=[sensor]) for sensor, name, kind in rows]
    )


def real_store(gateway, name, venue_name=None, keep=True, **settings):
    """Return a venue with a public store's rows of which `keep` is true."""
    folder = reference("data", name)
    own = tomllib.loads((folder / "venue.toml").read_text())
    venue = gateway.venue(venue_name or name, **own | settings)
    venue.put_places(folder / "places.csv")
    venue.upload(store_rows(name, keep))
    return venue


def store_rows(name, keep):
    rows = pl.read_csv(reference("data", name, "wifi_sessions.tsv"), separator="\t")
    return rows.filter(keep).write_csv().encode()


def cosines(first, second, with_hours=True):
    """Return the cosines between two reports' patterns, as place x hour tables or by place."""
    names = sorted({place for one in first + second for place in one["places"]})

    def unit_rows(patterns):
        rows = np.array(
            [
                np.outer(
                    [one["places"].get(name, 0) for name in names],
                    one["hours"] if with_hours else 1,
                ).ravel()
                for one in patterns
            ]
        )
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    return unit_rows(first) @ unit_rows(second).T


def agreement(first, second):
    """Return the cosine of the worst pair, with the best pairing of two reports' patterns."""
    found = cosines(first, second)
    return found[linear_sum_assignment(-found)].min()


def most_alike(patterns):
    return (cosines(patterns, patterns, with_hours=False) - np.eye(len(patterns))).max()


def main_patterns(venue):
    """Return each customer's `visits` and the `id` of their main pattern."""
    ids = {one["name"]: one["id"] for one in venue.call("GET", "/patterns")}
    return table(venue, "predictions").select(
        "customer_id", "visits", id=pl.col("pattern").replace(ids)
    )


def changed_by_a_week(gateway, name):
    """Return how many of those with no new visit change main pattern with the last week."""
    is_early = pl.col("ts") < pl.col("ts").max() - 7 * 86_400
    venue = real_store(gateway, name, f"{name}-growing", is_early)
    gateway.analyse(venue)
    before = main_patterns(venue)
    venue.upload(store_rows(name, ~is_early))
    gateway.analyse(venue)
    both = before.join(main_patterns(venue), ["customer_id", "visits"])
    return (both["id"] != both["id_right"]).mean()
