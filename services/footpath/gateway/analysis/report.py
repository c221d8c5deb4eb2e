"""Putting the stages' findings together as report.json."""

import datetime as dt
from collections.abc import Sequence
from typing import Any

import numpy as np

from footpath.gateway.analysis.figures import build_figures
from footpath.gateway.jobs.stages import State
from footpath.gateway.predictions.report_format import (
    REPORT_FORMAT,
    notes_on_rare_values,
    notes_on_silences,
)
from footpath.shared.domain.labels import SMALLEST_GROUP
from footpath.shared.storage.array_trees import nested
from footpath.shared.wording import counted


def build_report(state: State) -> dict[str, Any]:
    spec, ingested = state.spec, state.spec.ingested
    counts = _added([output["counts"] for output in state.outputs("sessionizer.find_stays")])
    left_out = {"unreadable": ingested.rows_unreadable, **counts.pop("left_out", {})}
    left_out["erased_or_expired"] = (
        ingested.rows_read - counts["rows_kept"] - sum(left_out.values())
    )
    located = spec.all_places.locate(ingested.sensors)
    report = {
        "format": REPORT_FORMAT,
        "venue": state.venue.name,
        "job": state.job.id,
        "made_at": dt.datetime.now(dt.UTC).isoformat(timespec="seconds"),
        "settings": spec.settings.model_dump(),
        "counts": {
            "rows_read": ingested.rows_read,
            "rows_left_out": sum(left_out.values()),
            "left_out": left_out,
            **counts,
        },
        "unreadable_examples": [example.model_dump() for example in ingested.examples],
        "unknown_sensors": [s for s, at in zip(ingested.sensors, located, strict=True) if at < 0],
        "figures": build_figures(state),
        **state.outputs("tensor-factorization.fit")[0],
        **state.outputs("path-gender.fit")[0],
        **state.outputs("attribute-classifier.train")[0],
    }
    _add_mixes(state, report)
    return {**report, "notes": _notes(state, report)}


def _summed(state: State, name: str) -> dict[str, Any]:
    total: dict[str, Any] = {}
    for shard_key in state.shard_keys(name):
        for key, array in state.store.get_model(shard_key)[1].items():
            total[key] = total.get(key, 0) + array
    return nested(total)


def _add_mixes(state: State, report: dict[str, Any]) -> None:
    """For each attribute, the expected number of customers with each value in each group."""
    sums = _summed(state, "breakdowns")
    groups = {
        "all": ["all"],
        "place": state.spec.places.names,
        "hour": [str(hour) for hour in range(24)],
        "pattern": [pattern["name"] for pattern in report["patterns"]],
    }
    for number, facts in enumerate(report["attributes"].values()):
        facts["mix"] = {
            by: {
                group: shown
                for group, row in zip(groups[by], table / 1000, strict=True)
                if any(shown := hide_small_groups(row))
            }
            for by, table in sums.get(str(number), {}).items()
        }


def hide_small_groups(people: np.ndarray) -> list[int | None]:
    """None for a group under 11, and for the next smallest if a total would give it away."""
    hidden = people < SMALLEST_GROUP
    if hidden.any() and not hidden.all() and 0 < people[hidden].sum() < SMALLEST_GROUP:
        hidden[np.where(hidden, np.inf, people).argmin()] = True
    return [
        None if hide else round(count) for count, hide in zip(people.tolist(), hidden, strict=True)
    ]


def _added(counts: Sequence[dict[str, Any]]) -> dict[str, Any]:
    total: dict[str, Any] = {}
    for name in dict.fromkeys(name for one in counts for name in one):
        values = [one[name] for one in counts if name in one]
        total[name] = _added(values) if isinstance(values[0], dict) else sum(values)
    return total


def _notes(state: State, report: dict[str, Any]) -> list[str]:
    """What the user should know, and what more the analysis needs."""
    counts, people, ingested = report["counts"], state.venue.people, state.spec.ingested
    notes = list(people["notes"]) if people else []
    if not counts["stays"]:
        notes.append(
            "No stay was found. Check the rows left out, the time zone and min_stay_seconds."
        )
    if not report["attributes"]:
        notes.append(
            "No attribute was predicted. That needs a people file with a device column and an "
            "attribute, such as gender, that has two values with 10 labels each."
        )
    notes += notes_on_rare_values(report)
    if people and counts["stays"] and counts["customers"] == counts["customers_not_seen"]:
        notes.append("No device in the people file was seen. Are the ids of the same kind?")
    if strangers := counts["visitors_not_enrolled"]:
        notes.append(
            f"The people file lacks {counted(strangers, 'visitor')}, who went unpredicted. "
            'consent = "everyone" predicts for them too, where that is lawful.'
        )
    if sensors := report["unknown_sensors"]:
        shown = ", ".join(sensors[:10]) + (", ..." if sensors[10:] else "")
        notes.append(f"Sensors that the places file omits were left out: {shown}.")
    notes += notes_on_silences(report)
    if ingested.unknown_signals > ingested.negative_signals + ingested.positive_signals:
        notes.append("Most signals are values that mean unknown, so echoes cannot be told apart.")
    if unclear := counts["times_in_a_clock_change"]:
        notes.append(
            f"{counted(unclear, 'time')} without an offset fell in a change of the clocks. "
            "A repeated hour was read as the first, and a skipped one as if they had not moved."
        )
    return notes
