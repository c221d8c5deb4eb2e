"""The version of report.json, and the migration of a report that an earlier release stored."""

from typing import Any

from footpath.gateway.venues.hidden_names import HIDDEN, HiddenNames
from footpath.shared.schemas.tasks import AnalysisSpec
from footpath.shared.wording import counted

REPORT_FORMAT = 2
Report = dict[str, Any]
_SILENT = "Sensors that fell silent for a day or more"


def notes_on_rare_values(report: Report) -> list[str]:
    return [
        f"{name} has {counted(facts['rare_values'], 'value')} with too few labels to predict."
        for name, facts in report["attributes"].items()
        if facts["rare_values"] and facts["values"]
    ]


def notes_on_silences(report: Report) -> list[str]:
    silent = [one["sensor"] for one in report["figures"]["silent_sensors"] if one["since"]]
    return [f"{_SILENT}: {', '.join(silent[:10])}."] if silent else []


def migrate_from_format_1(report: Report, spec: AnalysisSpec) -> None:
    """Take out what format 1 named and should not have: rare values, and sensitive places."""
    hidden = HiddenNames(spec.places)

    def without_hidden_places(names: list[str]) -> list[str]:
        return [name for name in names if name.casefold() not in hidden.places]

    def masked(pattern: str) -> str:
        return HIDDEN if hidden.are_in_pattern(pattern) else pattern

    for facts in report["attributes"].values():
        facts["rare_values"] = len(facts.pop("set_aside"))
        if curve := facts.get("sensor_curve"):
            curve["places"] = without_hidden_places(curve["places"])
        if by_pattern := facts["mix"].get("pattern"):
            facts["mix"]["pattern"] = {masked(name): mix for name, mix in by_pattern.items()}
    for pattern in report["patterns"]:
        pattern["name"] = masked(pattern["name"])
        for key, names in (("places", hidden.places), ("categories", hidden.categories)):
            pattern[key] = {
                n: share for n, share in pattern[key].items() if n.casefold() not in names
            }
        for key in ("places_gained", "places_lost") if pattern["drift"] else ():
            pattern["drift"][key] = without_hidden_places(pattern["drift"][key])
    report["figures"]["silent_sensors"] = _of_visible_sensors(
        report["figures"]["silent_sensors"], spec
    )
    report["settings"] = hidden.strip_settings(spec.settings).model_dump()
    kept = [note for note in report["notes"] if not note.startswith(("Values of ", _SILENT))]
    report["notes"] = kept + notes_on_rare_values(report) + notes_on_silences(report)
    report["format"] = REPORT_FORMAT


def _of_visible_sensors(silences: list[dict[str, Any]], spec: AnalysisSpec) -> list[dict[str, Any]]:
    is_hidden = spec.places.hides([silence["sensor"] for silence in silences])
    return [silence for silence, hide in zip(silences, is_hidden, strict=True) if not hide]
