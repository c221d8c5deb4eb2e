"""Cutting a number such as age into bands, which are learned as values.

Bands are given by name with the number at which each starts, such as {"0-29": 0, "30+": 30}. Their
edges are round, so that none is one customer's own number.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from footpath.shared.reading.cells import parse_numbers

_MOST_BANDS, _MOST_CATEGORIES = 4, 12
# Earlier bands are kept while each holds this share of the numbers.
_LEAST_SHARE = 0.02


def find_bands(
    stated: pl.Series, least: int, chosen: Sequence[float] = (), earlier: Sequence[float] = ()
) -> dict[str, float] | None:
    """Return the bands of values that are numbers, or None if they are categories.

    A band should hold `least` numbers. `chosen` are edges from the settings. `earlier` are the
    starts of the last job's bands, which are kept unless the numbers have outgrown them.
    """
    numbers = parse_numbers(stated).drop_nulls().sort().to_numpy()
    is_numeric = len(numbers) >= 0.9 * len(stated) and len(np.unique(numbers)) > _MOST_CATEGORIES
    if not len(numbers) or not (chosen or is_numeric):
        return None
    edges = list(chosen)
    if not chosen:
        edges, step = _round_edges(
            numbers, int(np.clip(len(numbers) // (2 * least), 2, _MOST_BANDS))
        )
        if len(earlier) > len(edges) and _still_fit(earlier[1:], numbers, step):
            edges = list(earlier[1:])
    # The first band starts far down, so that a new lowest number does not rename it.
    span = 10 ** np.ceil(np.log10(max(edges[0] - numbers[0], edges[-1] - edges[0], 1) * 2.5))
    lowest = min(numbers[0], edges[0]) // span * span
    starts = [float(start) for start in dict.fromkeys([lowest, *edges])]
    unit = int((numbers % 1 == 0).all() and all(start % 1 == 0 for start in starts))
    names = [f"{low:.10g}-{high - unit:.10g}" for low, high in pairwise(starts)]
    return dict(zip([*names, f"{starts[-1]:.10g}+"], starts, strict=True))


def _sizes(edges: Sequence[float] | np.ndarray, numbers: np.ndarray) -> np.ndarray:
    return np.diff([0, *np.searchsorted(numbers, edges), len(numbers)])


def _round_edges(numbers: np.ndarray, count: int) -> tuple[list[float], float]:
    """Return edges near sorted numbers' quantiles, and the coarsest step that keeps them apart."""
    quantiles = numbers[np.arange(1, count) * len(numbers) // count]
    size = int(np.ceil(np.log10(numbers[-1] - numbers[0])))
    steps = [digit * 10.0**power for power in range(size, size - 8, -1) for digit in (5, 1)]
    steps = [step for step in steps if step >= 1 or (numbers % 1).any()]

    def edges_on(step: float) -> np.ndarray:
        # An edge at the lowest number would leave the first band empty.
        first = (numbers[0] // step + 1) * step
        return np.unique(np.maximum(np.floor(quantiles / step + 0.5) * step, first).round(10))

    # Many people may state the same number, so even the finest edges may be few and uneven.
    finest = _sizes(edges_on(steps[-1]), numbers)
    for step in steps:
        sizes = _sizes(edges_on(step), numbers)
        if len(sizes) >= len(finest) and sizes.min() >= finest.min() / 3:
            break
    return edges_on(step).tolist(), step


def _still_fit(edges: Sequence[float], numbers: np.ndarray, step: float) -> bool:
    half_steps = np.array(edges) / step * 2
    are_round = np.allclose(half_steps, half_steps.round()) or not (np.array(edges) % 5).any()
    return bool(are_round and _sizes(edges, numbers).min() >= _LEAST_SHARE * len(numbers))


def in_bands(stated: pl.Series, bands: dict[str, float] | None) -> pl.Series:
    """Replace each number with the name of its band. Other values stay as they are."""
    if not bands:
        return stated
    numbers = parse_numbers(stated)
    band = np.searchsorted(list(bands.values())[1:], numbers.fill_null(0).to_numpy(), "right")
    return pl.Series(list(bands)).gather(band).zip_with(numbers.is_not_null(), stated)
