"""Finding stays in sightings whose visitors and places are numbered."""

from itertools import pairwise

import numpy as np
import polars as pl

from footpath.sessionizer import _kernels, _point_kernels
from footpath.shared.domain.clock import MINUTE_US, SECOND_US
from footpath.shared.domain.sightings import is_known_signal
from footpath.shared.domain.stays import merge_runs, starts_run
from footpath.shared.schemas.settings import RssiScale, VenueSettings
from footpath.shared.threads import map_threads, thread_count

_STAYS = pl.Schema(dict.fromkeys(("row", "place", "start_us", "end_us"), pl.Int64()))
_ROWS_A_THREAD = 50_000


def as_array(column: pl.Series, dtype: type) -> np.ndarray:
    """Return a read-only array. Numba compiles a kernel again for each mix of writable inputs."""
    array: np.ndarray = np.ascontiguousarray(column.to_numpy(), dtype).view()
    array.flags.writeable = False
    return array


def number_values(column: pl.Series) -> tuple[np.ndarray, pl.Series]:
    """Return (codes, distinct), where distinct[codes] is the column. Values go by hash."""
    codes = np.empty(len(column), np.uint32)
    firsts = _kernels.number_hashes(as_array(column.hash(), np.uint64), codes)
    return codes, column.gather(firsts)


def _ranges(offsets: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """Return the groups in runs of about equal work: (first group, their offsets)."""
    runs = int(min(4 * thread_count(), offsets[-1] // _ROWS_A_THREAD + 1))
    edges = np.searchsorted(offsets, np.linspace(0, offsets[-1], runs + 1)[1:-1])
    bounds = [0, *edges.tolist(), len(offsets) - 1]
    return [(low, offsets[low : high + 1]) for low, high in pairwise(bounds)]


def in_time_order(group: np.ndarray, time_us: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return (order, offsets) of the rows by group and then by time."""
    order = np.empty(len(group), np.uint32)
    offsets = _kernels.group_rows(group, int(group.max(initial=0)) + 1, order)
    if (time_us[1:] < time_us[:-1]).any():
        map_threads(lambda run: _kernels.sort_groups(order, run[1], time_us), _ranges(offsets))
    return order, offsets


def signal_dbm(scale: RssiScale) -> pl.Expr:
    """Return the `rssi` column on a scale like dBm's, and null where it is unknown."""
    rssi = pl.col("rssi").cast(pl.Float32)
    positive = {"dbm": rssi, "strength": rssi - 100, "distance": -rssi}[scale]
    if scale == "dbm":
        return pl.when(is_known_signal(rssi) & (rssi < 127)).then(rssi)
    return pl.when(is_known_signal(rssi)).then(pl.when(rssi > 0).then(positive).otherwise(rssi))


def is_weak(settings: VenueSettings) -> pl.Expr:
    """Return whether `rssi` is under `min_rssi`. An unknown signal is not."""
    if settings.min_rssi is None:
        return pl.repeat(False, pl.len())
    signal = signal_dbm(settings.rssi_scale)
    least = pl.DataFrame({"rssi": [settings.min_rssi]}).select(signal).item()
    return (signal < pl.lit(least, pl.Float32)).fill_null(False)


def find_stays(sightings: pl.DataFrame, settings: VenueSettings) -> pl.DataFrame:
    """Return stays (row, place, start_us, end_us), in order of visitor and time.

    `sightings` has `row` (the visitor), `place`, `time_us`, `signal`, and `end_us`, which is null
    for a point in time.
    """
    is_interval = sightings["end_us"].is_not_null()
    points = sightings.filter(~is_interval) if is_interval.any() else sightings
    find = _gate_stays if settings.sensor_kind == "gate" else _radio_stays
    stays = find(points, settings) if points.height else _STAYS.to_frame()
    if not is_interval.any():
        return stays
    intervals = sightings.filter(is_interval).rename({"time_us": "start_us"}).select(_STAYS.names())
    intervals = intervals.cast(_STAYS).filter(_is_long_enough(settings))
    return _without_overlaps(stays, intervals, settings)


def _is_long_enough(settings: VenueSettings) -> pl.Expr:
    return pl.col("end_us") - pl.col("start_us") >= round(settings.min_stay_seconds * SECOND_US)


def _radio_stays(points: pl.DataFrame, settings: VenueSettings) -> pl.DataFrame:
    time_us, place = as_array(points["time_us"], np.int64), as_array(points["place"], np.uint32)
    signal, places = as_array(points["signal"], np.float32), int(place.max()) + 1
    order, offsets = in_time_order(as_array(points["row"], np.uint32), time_us)
    gap = round(settings.stay_gap_minutes * MINUTE_US)
    shortest = round(settings.min_stay_seconds * SECOND_US)

    def follow(run: tuple[int, np.ndarray]) -> np.ndarray:
        stays = _point_kernels.point_stays(
            order, run[1], time_us, place, signal, places, gap, shortest
        )
        stays[:, 0] += run[0]
        return stays

    return pl.DataFrame(np.concatenate(map_threads(follow, _ranges(offsets))), _STAYS, orient="row")


def _gate_stays(points: pl.DataFrame, settings: VenueSettings) -> pl.DataFrame:
    """Return stays that run from each gate to the next. The last of a visit has no length."""
    time, following = pl.col("time_us"), pl.col("time_us").shift(-1)
    goes_on = (pl.col("row") == pl.col("row").shift(-1)) & (
        following - time <= settings.visit_gap_minutes * MINUTE_US
    )
    stays = points.sort("row", "time_us", "place").unique(
        ["row", "time_us"], keep="first", maintain_order=True
    )
    stays = stays.select(
        "row", "place", start_us=time, end_us=pl.when(goes_on).then(following).otherwise(time)
    )
    apart = pl.col("start_us") > pl.col("end_us").shift()
    stays = merge_runs(stays.cast(_STAYS), starts_run("row", "place") | apart)
    is_last = (pl.col("row") != pl.col("row").shift(-1)) | (
        pl.col("end_us") != pl.col("start_us").shift(-1)
    )
    return stays.filter(_is_long_enough(settings) | is_last.fill_null(True))


def _without_overlaps(
    stays: pl.DataFrame, intervals: pl.DataFrame, settings: VenueSettings
) -> pl.DataFrame:
    """Lay intervals over the stays made of points. The latest to start wins, or else the shortest.

    A stay that no interval comes near is left exactly as it is.
    """
    both = pl.concat([stays.with_columns(adjustable=0), intervals.with_columns(adjustable=1)])
    ordered = both.cast(pl.Int64).sort(
        "row",
        "start_us",
        "end_us",
        "place",
        "adjustable",
        descending=[False, False, True, True, False],
    )
    pieces = _kernels.cut_overlaps(ordered.to_numpy(order="c", writable=True))
    gap = round(settings.stay_gap_minutes * MINUTE_US)
    pieces = _kernels.join_pieces(pieces, gap)
    pieces = _kernels.absorb_slivers(pieces, round(settings.min_stay_seconds * SECOND_US))
    return pl.DataFrame(_kernels.join_pieces(pieces, gap)[:, :4], _STAYS, orient="row")
