"""Whether a venue's ids last, and so whether its visitors are people or only devices."""

import numpy as np
import polars as pl

from footpath.gateway.stays.counting import count
from footpath.gateway.stays.history import History
from footpath.shared.schemas.footfall import Unit

DEVICES_NOTE = (
    "The ids here do not last: phones that only probe use random ones, and change them. So these "
    "figures count devices, one person may be several or none, and there is no return rate."
)
# A sensor's own hashing hides which addresses are random. Then they show by never coming back:
# among this many visitors, over this many days, on under this share of their days.
_LEAST_VISITORS, _LEAST_DAYS, _FEWEST_RETURNS = 200, 7, 0.005


def find_unit(history: History) -> Unit:
    """Return "devices" if most visitors are known only by probes, and those ids do not last."""
    is_counted = (pl.col("kept") > 0) & pl.col("left_out_as").is_null()
    is_anonymous = ~pl.col("has_session") & (pl.col("visitor") == pl.col("device"))
    kinds = {
        "counted": is_counted,
        "counted and anonymous": is_counted & is_anonymous,
        "anonymous": is_anonymous,
        "random": is_anonymous & pl.col("has_random_probe"),
    }
    sums = history.section(
        "device_days",
        lambda rows: rows.select(one.sum().alias(name) for name, one in kinds.items()),
    )
    days = pl.concat(sums).sum().row(0, named=True) if sums else dict.fromkeys(kinds, 0)
    if 2 * days["counted and anonymous"] <= days["counted"]:
        return "people"
    return (
        "devices" if 2 * days["random"] > days["anonymous"] or _never_return(history) else "people"
    )


def _never_return(history: History) -> bool:
    days = np.array(list(history.visits_by_day))
    if len(days) < _LEAST_DAYS:
        return False
    lately = count(history, range(days.max() - 27, days.max() + 1))[0]
    returns = lately.visitor_days - lately.new_visitors
    return (
        lately.visitor_days >= _LEAST_VISITORS and returns < _FEWEST_RETURNS * lately.visitor_days
    )
