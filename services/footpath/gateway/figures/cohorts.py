"""Who comes back, by the month of their first visit."""

import numpy as np

from footpath.gateway.figures.selection import Selection
from footpath.gateway.stays.counting import key_of_days, keyed_rows
from footpath.gateway.stays.history import History
from footpath.shared.domain.clock import date_of
from footpath.shared.schemas.footfall import Cohort, Cohorts, Filters


def cohorts(history: History, filters: Filters, for_viewer: bool) -> Cohorts:
    """With a filter on places, both the first visit and a return must have a stay there."""
    selection = Selection(history, filters, for_viewer)
    days, answer = selection.in_table(selection.days), selection.answer(selection.days)
    if selection.unit == "devices":
        return Cohorts(**answer, rows=[])
    months = np.unique(key_of_days(np.array(days, np.int32), "month"))
    count = len(history.numbering)
    # By visitor: the position of their first month, or one past the last if they are in no cohort.
    cohort, came_back = np.full(count, len(months)), np.zeros((len(months), count), bool)
    for rows in keyed_rows(history, days, "month", selection.places):
        month, visitor = np.searchsorted(months, rows["key"].to_numpy()), rows["visitor"].to_numpy()
        is_new = rows["is_new"].to_numpy() == 1
        cohort[visitor[is_new]] = month[is_new]
        came_back[month[~is_new], visitor[~is_new]] = True
    weights = np.ones(count) if selection.weights is None else np.nan_to_num(selection.weights)

    def by_cohort(is_counted: np.ndarray) -> list[float]:
        return np.bincount(cohort[is_counted], weights[is_counted], len(months) + 1).tolist()

    sizes, returned = by_cohort(np.ones(count, bool)), by_cohort(came_back.any(axis=0))
    by_month = [by_cohort(own) for own in came_back]
    rows_found = [
        Cohort(
            key=f"{date_of(month):%Y-%m}",
            visitors=selection.shown(sizes[n]),
            returned=selection.shown(returned[n]),
            return_rate=round(returned[n] / sizes[n], 4)
            if sizes[n] and not selection.is_too_small(returned[n])
            else None,
            returned_by_month=[selection.shown(own[n]) for own in by_month[n:]],
        )
        for n, month in enumerate(months)
    ]
    return Cohorts(**answer, rows=rows_found)
