"""Putting the stages' findings together as report.json."""

import datetime as dt
from collections.abc import Sequence
from typing import Any

from footpath.gateway.pipeline.steps import State
from footpath.shared.store import FORMAT_VERSION


def build_report(state: State) -> dict[str, Any]:
    spec, ingested = state.spec, state.spec.ingested
    counts = _added([output["counts"] for output in state.outputs("sessionizer.find_stays")])
    left_out = {"unreadable": ingested.rows_unreadable, **counts.pop("left_out", {})}
    left_out["erased_or_expired"] = (
        ingested.rows_read - counts["rows_kept"] - sum(left_out.values())
    )
    located = spec.places.locate(ingested.sensors)
    report = {
        "format": FORMAT_VERSION,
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
        **state.outputs("tensor-factorization.fit")[0],
        **state.outputs("path-gender.fit")[0],
        **state.outputs("attribute-classifier.train")[0],
    }
    return {**report, "notes": _notes(state, report)}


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
    if people and counts["stays"] and counts["customers"] == counts["customers_not_seen"]:
        notes.append("No device in the people file was seen. Are the ids of the same kind?")
    if strangers := counts["visitors_not_enrolled"]:
        notes.append(
            f"{strangers:,} visitors were left unpredicted because the people file lacks them. "
            'consent = "everyone" predicts for them too, where that is lawful.'
        )
    if sensors := report["unknown_sensors"]:
        shown = ", ".join(sensors[:10]) + (", ..." if sensors[10:] else "")
        notes.append(f"Sensors that the places file omits were left out: {shown}.")
    if ingested.unknown_signals > ingested.negative_signals + ingested.positive_signals:
        notes.append("Most signals are values that mean unknown, so echoes cannot be told apart.")
    if unclear := counts["times_in_a_clock_change"]:
        notes.append(
            f"{unclear:,} times without an offset fell in a change of the clocks. A repeated hour "
            "was read as the first, and a skipped one as if the clocks had not moved."
        )
    return notes
