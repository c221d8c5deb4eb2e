"""Compiled loops that turn points in time into stays. Times are microseconds.

A spell is one visitor's sightings with no long silence between them. A probe is the sightings of
one second, and its echoes are all but the loudest. In a spell, `t`, `p` and `s` are the sightings'
times, places and signals (NaN if unknown), and probe k has the rows `probes[k]:probes[k + 1]`.
"""

import numpy as np
from numba import njit

from footpath.shared.domain.clock import SECOND_US

# A sighting earns its place the decibels over a floor, this far under the spell's typical probe.
_FLOOR_DB = 13.0
# The least that a probe's loudest place earns. Two such probes pay for a move, so a store with a
# weak sensor still has stays. A place that also hears echoes may just be hearing one more.
_FAINT_DB, _FAINT_ECHO_DB = 6.0, 1.0
# With no signal a sighting earns a little less, so that any known signal beats it.
_UNKNOWN_DB = 5.5
# A move costs more where sensors are hard to tell apart: up to the second figure, if every probe
# has an echo within _CLOSE_DB of its loudest signal.
_MOVE_DB, _MOVE_AMONG_ECHOES_DB, _CLOSE_DB = 10.0, 35.0, 10.0
# A stay of this many probes or fewer is widened, by this share of the interval between probes.
_FEW_PROBES, _WIDENING = 4, 0.6
MOST_WIDENING_US = 45 * SECOND_US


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
    """Return stays as rows of (group, place, start, end).

    `order[offsets[g]:offsets[g + 1]]` are the rows of group g, in order of time.
    """
    longest = 0
    for g in range(len(offsets) - 1):
        longest = max(longest, offsets[g + 1] - offsets[g])
    t, p, s = np.empty(longest, np.int64), np.empty(longest, np.int32), np.empty(longest)
    at, moves = np.empty(longest, np.int32), np.empty((longest, 3), np.int32)
    probe_rows, loudest = np.empty(longest + 1, np.int64), np.empty(longest)
    state, has_echo = np.empty((places, 3)), np.empty(places, np.bool_)
    # Untouched pages cost nothing, so room for the worst case is free.
    stays, count = np.empty((offsets[-1] - offsets[0], 4), np.int64), 0
    for g in range(len(offsets) - 1):
        next_row = offsets[g]
        while next_row < offsets[g + 1]:
            n, has_signal = 0, False
            while next_row < offsets[g + 1] and (not n or time[order[next_row]] - t[n - 1] <= gap):
                row = order[next_row]
                t[n], p[n], s[n] = time[row], place[row], signal[row]
                has_signal |= s[n] == s[n]
                n, next_row = n + 1, next_row + 1
            probes, echoes, found = probe_rows[:0], 0, stays[count:]
            if has_signal:
                probes = probe_rows[: _find_probes(t[:n], s, probe_rows, loudest) + 1]
                echoes, close = _turn_signals_into_gains(p, s, probes, loudest, has_echo)
                penalty = _move_penalty(t[:n], len(probes) - 1, close, shortest)
                _best_sequence(p, s, probes, penalty, state, moves, at)
            else:
                _plain_runs(t[:n], p, at)
            runs = _find_runs(t[:n], p, at, gap, shortest if has_signal else 0, found)
            if echoes:
                _widen_brief_runs(t[:n], p, probes, found[:runs])
            for run in range(runs):
                _, here, start, end = found[run]
                if end - start >= shortest:
                    stays[count, 0], stays[count, 1] = g, here
                    stays[count, 2], stays[count, 3] = start, end
                    count += 1
    return stays[:count].copy()


@njit(cache=True, nogil=True)
def _plain_runs(t: np.ndarray, p: np.ndarray, at: np.ndarray) -> None:
    """Fill `at` without signals. At one instant the current place wins, or else the first."""
    current, i = -1, 0
    while i < len(t):
        j, first, stays_on = i, p[i], False
        while j < len(t) and t[j] == t[i]:
            first, stays_on = min(first, p[j]), stays_on or p[j] == current
            j += 1
        current = current if stays_on else first
        for k in range(i, j):
            at[k] = current
        i = j


@njit(cache=True, nogil=True)
def _find_probes(t: np.ndarray, s: np.ndarray, probes: np.ndarray, loudest: np.ndarray) -> int:
    """Fill in each probe's first row and its loudest signal. Return the number of probes."""
    count = 0
    for i in range(len(t)):
        if not count or t[i] - t[probes[count - 1]] >= SECOND_US:
            probes[count], loudest[count], count = i, -np.inf, count + 1
        if s[i] > loudest[count - 1]:
            loudest[count - 1] = s[i]
    probes[count] = len(t)
    return count


@njit(cache=True, nogil=True)
def _turn_signals_into_gains(
    p: np.ndarray, s: np.ndarray, probes: np.ndarray, loudest: np.ndarray, has_echo: np.ndarray
) -> tuple[int, int]:
    """Overwrite `s` with what each sighting earns its place.

    Return the number of probes that have an echo, and the number that have a close one.
    """
    for i in range(probes[-1]):
        has_echo[p[i]] = False
    total, known, echoes, close = 0.0, 0, 0, 0
    for k in range(len(probes) - 1):
        if loudest[k] == -np.inf:
            continue
        top, runner_up = _loudest_place(p, s, probes[k], loudest[k]), -np.inf
        for i in range(probes[k], probes[k + 1]):
            if p[i] != top and s[i] == s[i]:
                has_echo[p[i]], runner_up = True, max(runner_up, s[i])
        total, known = total + loudest[k], known + 1
        echoes, close = echoes + (runner_up > -np.inf), close + (runner_up > loudest[k] - _CLOSE_DB)
    for k in range(len(probes) - 1):
        floor, unknown = total / known - _FLOOR_DB, _UNKNOWN_DB
        if loudest[k] > -np.inf:
            may_be_echo = has_echo[_loudest_place(p, s, probes[k], loudest[k])]
            floor = min(floor, loudest[k] - (_FAINT_ECHO_DB if may_be_echo else _FAINT_DB))
            unknown = 0.0
        for i in range(probes[k], probes[k + 1]):
            s[i] = max(s[i] - floor, 0.0) if s[i] == s[i] else unknown
    return echoes, close


@njit(cache=True, nogil=True)
def _loudest_place(p: np.ndarray, s: np.ndarray, row: int, loudest: float) -> int:
    """Return the place of the first sighting from `row` on that has this signal."""
    while s[row] != loudest:
        row += 1
    return p[row]


@njit(cache=True, nogil=True)
def _move_penalty(t: np.ndarray, probes: int, with_close_echo: int, shortest: int) -> float:
    penalty = _MOVE_DB + (_MOVE_AMONG_ECHOES_DB - _MOVE_DB) * with_close_echo / probes
    # A chatty phone offers more chances for a run of luck next door, so its moves cost more.
    probes_in_a_stay = (probes - 1) * shortest / max(t[-1] - t[0], 1)
    return penalty * min(max(probes_in_a_stay, 1.0), 25.0) ** 0.75


@njit(cache=True, nogil=True)
def _best_sequence(
    p: np.ndarray,
    gain: np.ndarray,
    probes: np.ndarray,
    penalty: float,
    state: np.ndarray,
    moves: np.ndarray,
    at: np.ndarray,
) -> None:
    """Fill `at` with the sequence of places that earns most, less a penalty a move (Viterbi).

    A place that did not hear a probe keeps its score, so each sighting is one update.
    state[place] = (score, last move, gain from this probe); moves = (place, row, move before).
    """
    for i in range(probes[-1]):
        state[p[i], 0], state[p[i], 2] = -np.inf, -1.0
    best, best_place, best_move, made = 0.0, len(state), -1, 0
    for k in range(len(probes) - 1):
        for i in range(probes[k], probes[k + 1]):
            state[p[i], 2] = max(state[p[i], 2], gain[i])
        arrival, before = best - penalty if best_move >= 0 else 0.0, best_move
        for i in range(probes[k], probes[k + 1]):
            here = p[i]
            if state[here, 2] < 0:
                continue
            if state[here, 0] < arrival:
                moves[made, 0], moves[made, 1], moves[made, 2] = here, probes[k], before
                state[here, 0], state[here, 1], made = arrival, made, made + 1
            state[here, 0], state[here, 2] = state[here, 0] + state[here, 2], -1.0
            if state[here, 0] > best or (state[here, 0] == best and here <= best_place):
                best, best_place, best_move = state[here, 0], here, int(state[here, 1])
    end = probes[-1]
    while best_move >= 0:
        first = moves[best_move, 1] if moves[best_move, 2] >= 0 else 0
        for i in range(first, end):
            at[i] = moves[best_move, 0]
        end, best_move = first, moves[best_move, 2]


@njit(cache=True, nogil=True)
def _find_runs(
    t: np.ndarray, p: np.ndarray, at: np.ndarray, gap: int, brief: int, runs: np.ndarray
) -> int:
    """Fill `runs` with the runs of sightings at the chosen places, and return their number.

    A row is (first row, place, start, end). One or two runs shorter than `brief` do not cut a
    run around them in two.
    """
    n = 0
    for i in range(len(t)):
        if p[i] != at[i]:
            continue
        last = n - 1
        while last > max(n - 3, 0) and runs[last, 1] != p[i]:
            if runs[last, 3] - runs[last, 2] >= brief:
                break
            last -= 1
        if n and runs[last, 1] == p[i] and t[i] - runs[last, 3] <= gap:
            n = last + 1
        else:
            runs[n, 0], runs[n, 1], runs[n, 2], n = i, p[i], t[i], n + 1
        runs[n - 1, 3] = t[i]
    return n


@njit(cache=True, nogil=True)
def _widen_brief_runs(t: np.ndarray, p: np.ndarray, probes: np.ndarray, runs: np.ndarray) -> None:
    """Widen the runs of a few probes, whose first and last leave out much of their true length.

    A run takes the probe on either side if a place that it shares probes with heard that one. It
    then grows by part of an interval at each end. It never starts before the spell does, since
    that could put it in another day.
    """
    count = len(probes) - 1
    interval = (t[-1] - t[0]) / max(count - 1, 1)
    widening, first = _whole_seconds(min(_WIDENING * interval, MOST_WIDENING_US)), 0
    for run in range(len(runs)):
        _, _, start, end = runs[run]
        while probes[first + 1] <= runs[run, 0]:
            first += 1
        last = first
        while last + 1 < count and last - first < _FEW_PROBES and t[probes[last + 1]] <= end:
            last += 1
        if last - first >= _FEW_PROBES:
            continue
        earliest = runs[run - 1, 3] if run else t[0] - 1
        latest = runs[run + 1, 2] if run + 1 < len(runs) else t[-1] + 1
        own = p[probes[first] : probes[last + 1]]
        for k in (first - 1, last + 1):
            if 0 <= k < count and earliest < t[probes[k]] and t[probes[k + 1] - 1] < latest:
                is_near = max(start - t[probes[k]], t[probes[k]] - end) < 1.5 * interval
                if is_near and _share_a_place(own, p[probes[k] : probes[k + 1]]):
                    start, end = min(start, t[probes[k]]), max(end, t[probes[k]])
        # One probe is no stay, since the phone may have been carried past.
        if end - start >= SECOND_US:
            start = max(start - widening, earliest if run else t[0])
            room = _whole_seconds((latest - end) / 2) if run + 1 < len(runs) else widening
            end += min(widening, room)
        runs[run, 2], runs[run, 3] = start, end


@njit(cache=True, nogil=True)
def _share_a_place(some: np.ndarray, others: np.ndarray) -> bool:
    is_shared = False
    for one in some:
        for other in others:
            is_shared |= one == other
    return is_shared


@njit(cache=True, nogil=True)
def _whole_seconds(length_us: float) -> int:
    """Round a length down, so that a log in whole seconds gives stays in whole seconds."""
    return int(length_us // SECOND_US) * SECOND_US
