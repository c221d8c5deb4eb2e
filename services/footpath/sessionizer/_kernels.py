"""Compiled loops that turn sightings into stays. Times are microseconds; an unknown signal is NaN.

`order[offsets[g]:offsets[g + 1]]` are the rows of group g. Kernels take a range of groups, so
that threads can share the work. Long outputs come from numpy, which asks for huge pages.
"""

import numpy as np
from numba import njit

from footpath.shared.domain.clock import SECOND_US

_FLOOR_DBM = -88.0
_MOVE_DB = 44.0
# The least that the loudest sensor of a probe earns, however faint. Two such probes pay for a
# move. With no signal a sighting earns a little less, so that any known signal beats it.
_FAINT_DB = 23.0
_UNKNOWN_DB = 22.5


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
def point_stays(
    order: np.ndarray,
    offsets: np.ndarray,
    time: np.ndarray,
    place: np.ndarray,
    signal: np.ndarray,
    places: int,
    gap: int,
    shortest: int,
) -> np.ndarray:
    """Return stays as rows of (group, place, start, end), from groups sorted by time."""
    longest = 0
    for g in range(len(offsets) - 1):
        longest = max(longest, offsets[g + 1] - offsets[g])
    t, p, s = np.empty(longest, np.int64), np.empty(longest, np.int32), np.empty(longest)
    at, moves = np.empty(longest, np.int32), np.empty((longest, 3), np.int32)
    state = np.empty((places, 3))
    # Untouched pages cost nothing, so room for the worst case is free.
    stays, count = np.empty((offsets[-1] - offsets[0], 4), np.int64), 0
    for g in range(len(offsets) - 1):
        n = offsets[g + 1] - offsets[g]
        for i in range(n):
            row = order[offsets[g] + i]
            t[i], p[i], s[i] = time[row], place[row], signal[row]
        low = 0
        while low < n:
            high, has_signal = low + 1, s[low] == s[low]
            while high < n and t[high] - t[high - 1] <= gap:
                has_signal |= s[high] == s[high]
                high += 1
            if has_signal:
                _best_sequence(t, p, s, low, high, shortest, state, moves, at)
            else:
                _plain_runs(t, p, low, high, at)
            count = _emit(g, t, p, at, low, high, gap, shortest, has_signal, stays, count)
            low = high
    return stays[:count].copy()


@njit(cache=True, nogil=True)
def _plain_runs(t: np.ndarray, p: np.ndarray, low: int, high: int, at: np.ndarray) -> None:
    """Fill `at` without signals. At one instant the current place wins, or else the first."""
    current, i = -1, low
    while i < high:
        j, first, stays_on = i, p[i], False
        while j < high and t[j] == t[i]:
            first, stays_on = min(first, p[j]), stays_on or p[j] == current
            j += 1
        current = current if stays_on else first
        for k in range(i, j):
            at[k] = current
        i = j


@njit(cache=True, nogil=True)
def _best_sequence(
    t: np.ndarray,
    p: np.ndarray,
    s: np.ndarray,
    low: int,
    high: int,
    shortest: int,
    state: np.ndarray,
    moves: np.ndarray,
    at: np.ndarray,
) -> None:
    """Fill `at` with the best sequence of places (Viterbi), from times t, places p and signals s.

    A probe earns each place that heard it its decibels over a floor, and a move costs.
    A place that did not hear a probe keeps its score, so each sighting is one update.
    state[place] = (score, last move, gain from this probe); moves = (place, row, move before).
    """
    probes, since = 1, t[low]
    for i in range(low, high):
        state[p[i], 0], state[p[i], 2] = -np.inf, -1.0
        if t[i] - since >= SECOND_US:
            probes, since = probes + 1, t[i]
    # A chatty phone offers more chances for a run of luck next door, so its moves cost more.
    probes_in_a_stay = (probes - 1) * shortest / max(t[high - 1] - t[low], 1)
    penalty = _MOVE_DB * np.sqrt(min(max(probes_in_a_stay, 1.0), 25.0))

    best, best_place, best_move, made, i = 0.0, len(state), -1, 0, low
    while i < high:
        j, loudest = i, -np.inf
        while j < high and t[j] - t[i] < SECOND_US:
            loudest = s[j] if s[j] > loudest else loudest
            j += 1
        floor = min(_FLOOR_DBM, loudest - _FAINT_DB)
        unknown = _UNKNOWN_DB if loudest == -np.inf else 0.0
        for k in range(i, j):
            gain = max(s[k] - floor, 0.0) if s[k] == s[k] else unknown
            state[p[k], 2] = max(state[p[k], 2], gain)
        arrival, before = best - penalty if best_move >= 0 else 0.0, best_move
        for k in range(i, j):
            here = p[k]
            if state[here, 2] < 0:
                continue
            if state[here, 0] < arrival:
                moves[made, 0], moves[made, 1], moves[made, 2] = here, i, before
                state[here, 0], state[here, 1], made = arrival, made, made + 1
            state[here, 0], state[here, 2] = state[here, 0] + state[here, 2], -1.0
            if state[here, 0] > best or (state[here, 0] == best and here <= best_place):
                best, best_place, best_move = state[here, 0], here, int(state[here, 1])
        i = j
    while best_move >= 0:
        first = moves[best_move, 1] if moves[best_move, 2] >= 0 else low
        for k in range(first, high):
            at[k] = moves[best_move, 0]
        high, best_move = first, moves[best_move, 2]


@njit(cache=True, nogil=True)
def _emit(
    g: int,
    t: np.ndarray,
    p: np.ndarray,
    at: np.ndarray,
    low: int,
    high: int,
    gap: int,
    shortest: int,
    mend: bool,
    stays: np.ndarray,
    count: int,
) -> int:
    """Add the runs of sightings at the chosen places. `mend` rejoins a run cut by a brief echo."""
    n = count
    for i in range(low, high):
        if p[i] != at[i]:
            continue
        brief = mend and n >= count + 2 and stays[n - 1, 3] - stays[n - 1, 2] < shortest
        if brief and stays[n - 2, 1] == p[i] and t[i] - stays[n - 2, 3] <= gap:
            n -= 1
        if n == count or stays[n - 1, 1] != p[i] or t[i] - stays[n - 1, 3] > gap:
            stays[n, 0], stays[n, 1], stays[n, 2] = g, p[i], t[i]
            n += 1
        stays[n - 1, 3] = t[i]
    for run in range(count, n):
        if stays[run, 3] - stays[run, 2] >= shortest:
            for column in range(4):
                stays[count, column] = stays[run, column]
            count += 1
    return count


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
