"""Compiled loops that group and sort sightings, and untangle intervals. Times are microseconds.

`order[offsets[g]:offsets[g + 1]]` are the rows of group g. Kernels take a range of groups, so
that threads can share the work. Long outputs come from numpy, which asks for huge pages.
"""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True)
def number_hashes(hashes: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Number the distinct hashes as they appear, in `numbers`. Return each one's first row."""
    firsts = np.empty(len(hashes), np.uint32)
    size, row, count = 1024, 0, 0
    while row < len(hashes):
        # Open addressing. When the table gets crowded, start again with a larger one.
        size *= 16
        keys, known = np.zeros(size, np.uint64), np.zeros(size, np.uint32)
        mask, count, row = np.uint64(size - 1), 0, 0
        while row < len(hashes) and 3 * count < size:
            slot = hashes[row] & mask
            while known[slot] and keys[slot] != hashes[row]:
                slot = (slot + np.uint64(1)) & mask
            if not known[slot]:
                keys[slot], known[slot], firsts[count] = hashes[row], count + 1, row
                count += 1
            numbers[row] = known[slot] - 1
            row += 1
    return firsts[:count].copy()


@njit(cache=True, nogil=True)
def renumber(numbers: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Compute `new[numbers]` in place, which spares numpy's two long copies."""
    for row in range(len(numbers)):
        numbers[row] = new[numbers[row]]
    return numbers


@njit(cache=True, nogil=True)
def group_rows(group: np.ndarray, groups: int, order: np.ndarray) -> np.ndarray:
    """Fill `order` by a stable counting sort. Return the offsets."""
    offsets = np.zeros(groups + 1, np.int64)
    for g in group:
        offsets[g + 1] += 1
    for g in range(groups):
        offsets[g + 1] += offsets[g]
    free = offsets.copy()
    for row in range(len(group)):
        order[free[group[row]]] = row
        free[group[row]] += 1
    return offsets


@njit(cache=True, nogil=True)
def sort_groups(order: np.ndarray, offsets: np.ndarray, time: np.ndarray) -> None:
    """Put each group's rows in order of time, in place."""
    for g in range(len(offsets) - 1):
        rows = order[offsets[g] : offsets[g + 1]]
        in_order = True
        for i in range(1, len(rows)):
            in_order &= time[rows[i]] >= time[rows[i - 1]]
        if not in_order:
            _merge_sort(rows, time)


@njit(cache=True, nogil=True)
def _merge_sort(rows: np.ndarray, time: np.ndarray) -> None:
    """Sort rows by time. Numba takes several seconds to compile its own argsort."""
    n, width = len(rows), 1
    source, target = rows.copy(), rows.copy()
    while width < n:
        for low in range(0, n, 2 * width):
            middle, high = min(low + width, n), min(low + 2 * width, n)
            a, b = low, middle
            for i in range(low, high):
                if b >= high or (a < middle and time[source[a]] <= time[source[b]]):
                    target[i], a = source[a], a + 1
                else:
                    target[i], b = source[b], b + 1
        source, target, width = target, source, 2 * width
    for i in range(n):
        rows[i] = source[i]


@njit(cache=True, nogil=True)
def cut_overlaps(intervals: np.ndarray) -> np.ndarray:
    """Cut intervals so that none overlaps: the latest to start wins until it ends.

    A row is (visitor, place, start, end, adjustable), sorted by visitor and start. A piece is
    adjustable if its interval was, or if it was cut.
    """
    n = len(intervals)
    pieces, count = np.empty((2 * n, 5), np.int64), 0
    waiting, depth, now = np.empty(n, np.int64), 0, 0
    for i in range(n + 1):
        same_visitor = 0 < i < n and intervals[i, 0] == intervals[i - 1, 0]
        until = intervals[i, 2] if same_visitor else 2**62
        while depth:
            visitor, place, start, end, adjustable = intervals[waiting[depth - 1]]
            stop = min(end, until)
            if stop > now or start == end:
                pieces[count, 0], pieces[count, 1] = visitor, place
                pieces[count, 2], pieces[count, 3] = now, stop
                pieces[count, 4] = adjustable or stop - now < end - start
                now, count = stop, count + 1
            if end > until:
                break
            depth -= 1
        if i < n:
            waiting[depth], depth, now = i, depth + 1, intervals[i, 2]
    return pieces[:count]


@njit(cache=True, nogil=True)
def join_pieces(pieces: np.ndarray, gap: int) -> np.ndarray:
    """Join neighbours at one place that are `gap` or less apart, if either is adjustable.

    Rows are those of `cut_overlaps`, and are overwritten.
    """
    count = 0
    for i in range(len(pieces)):
        last = count - 1
        if (
            count
            and pieces[last, 0] == pieces[i, 0]
            and pieces[last, 1] == pieces[i, 1]
            and pieces[i, 2] - pieces[last, 3] <= gap
            and (pieces[last, 4] or pieces[i, 4])
        ):
            pieces[last, 3], pieces[last, 4] = pieces[i, 3], 1
        else:
            for column in range(5):
                pieces[count, column] = pieces[i, column]
            count += 1
    return pieces[:count]


@njit(cache=True, nogil=True)
def absorb_slivers(pieces: np.ndarray, shortest: int) -> np.ndarray:
    """Give each adjustable piece under `shortest` to the piece that it touches, the earlier first.

    Where two slivers meet, the longer one's place wins. Rows are overwritten.
    """
    count = 0
    for i in range(len(pieces)):
        last, length = count - 1, pieces[i, 3] - pieces[i, 2]
        if count and pieces[last, 0] == pieces[i, 0] and pieces[last, 3] == pieces[i, 2]:
            last_length = pieces[last, 3] - pieces[last, 2]
            if (pieces[i, 4] and length < shortest) or (pieces[last, 4] and last_length < shortest):
                if length > last_length:
                    pieces[last, 1] = pieces[i, 1]
                pieces[last, 3], pieces[last, 4] = pieces[i, 3], 1
                continue
        for column in range(5):
            pieces[count, column] = pieces[i, column]
        count += 1
    return pieces[:count]
