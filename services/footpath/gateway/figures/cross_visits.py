"""Where else the visitors of some places go."""

import numpy as np

from footpath.gateway.figures.gaps import find_gaps
from footpath.gateway.figures.selection import Selection
from footpath.gateway.stays.counting import Tally, count, keyed_rows
from footpath.gateway.stays.history import History
from footpath.shared.domain.labels import SMALLEST_GROUP
from footpath.shared.errors import InputError
from footpath.shared.schemas.footfall import CrossVisit, CrossVisits, Filters


def cross_visits(history: History, filters: Filters, for_viewer: bool) -> CrossVisits:
    selection = Selection(history, filters, for_viewer)
    if (chosen := selection.places) is None:
        raise InputError("Say whose visitors to follow, with place, category or floor.")
    days, weights = selection.in_table(selection.days), selection.weights
    came = np.zeros(len(history.numbering), np.float32)
    for rows in keyed_rows(history, days, places=chosen):
        came[rows["visitor"].to_numpy()] = 1
    came = came if weights is None else came * np.nan_to_num(weights)
    total, everyone = (
        float(came.sum(dtype=float)),
        count(history, days, weights=weights).get(0, Tally()),
    )

    if for_viewer and total < SMALLEST_GROUP:
        answer = selection.answer(selection.days)
        answer["notes"].append(f"A viewer is not shown where under {SMALLEST_GROUP} people went.")
        return CrossVisits(**answer, visitors=selection.shown(total), rows=[])

    each_place = np.arange(len(chosen))
    usual = count(history, days, each_place, ~chosen, weights)
    gaps, found = history.once(find_gaps), []
    for place, tally in count(history, days, each_place, ~chosen, came).items():
        if not (visitors := tally.visitors) or selection.is_too_small(visitors):
            continue
        is_involved = chosen | (each_place == place)
        usual_share = (usual[place].visitors or 0) / (everyone.visitors or 1)
        found.append(
            CrossVisit(
                place=history.places.items[place].name,
                category=history.places.items[place].category,
                visitors=selection.amount(visitors),
                share=round(visitors / total, 4),
                usual_share=round(usual_share, 4),
                has_gap=any(gap.touches(days, is_involved) for gap in gaps),
            )
        )
    answer = selection.answer(selection.days) | {
        "gaps": [one.gap for one in gaps if one.touches(days)]
    }
    found.sort(key=lambda row: -row.visitors)
    return CrossVisits(**answer, visitors=selection.shown(total), rows=found)
