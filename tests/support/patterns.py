"""A simulated mall's tensor, and how well found patterns match the planted ones."""

import numpy as np
import polars as pl
from scipy.optimize import linear_sum_assignment

from footpath.tensor_factorization.tensor import hours_stayed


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
