"""Which of the venue's days a change touches, and which days' dates cannot be right."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from footpath.shared.domain.clock import DAY_US, HOUR_US, days_of
from footpath.shared.schemas.sightings import Span

_STRAY_GAP_DAYS = 2 * 365
# A far group is stray if it is under this share of the largest, or a handful and under half of it.
_STRAY_SHARE, _HANDFUL = 0.1, 50


def sightings_by_day(spans: Sequence[Span], zone: str) -> dict[int, float]:
    """Return each day on which these sightings may start, with an estimate of their number.

    A stored time may be an instant or what the venue's clocks showed, so both readings count.
    """
    estimates: dict[int, float] = defaultdict(float)
    if not spans:
        return estimates
    first_us, last_us, rows = np.array(spans, np.int64).T
    first_days = np.minimum(days_of(first_us, zone), first_us // DAY_US)
    # A local time in the hour that the clocks skip is read as an hour later.
    last_days = np.maximum(days_of(last_us, zone), (last_us + HOUR_US) // DAY_US)
    for first, last, count in zip(
        first_days.tolist(), last_days.tolist(), rows.tolist(), strict=True
    ):
        for day in range(first, last + 1):
            estimates[day] += count / (last + 1 - first)
    return estimates


def find_stray_days(sightings: Mapping[int, int], today: int) -> list[int]:
    """Return the days after tomorrow, and those of any small group years away from the rest."""
    future = sorted(day for day in sightings if day > today + 1)
    past = np.array(sorted(sightings.keys() - future), np.int64)
    groups = np.split(past, np.flatnonzero(np.diff(past) > _STRAY_GAP_DAYS) + 1)
    sizes = [sum(sightings[day] for day in group.tolist()) for group in groups]
    least = max(_STRAY_SHARE * max(sizes), min(_HANDFUL, max(sizes) / 2))
    small = (group for group, size in zip(groups, sizes, strict=True) if size < least)
    return [day for group in small for day in group.tolist()] + future
