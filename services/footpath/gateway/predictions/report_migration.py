"""Reading a report of format 1, which named rare values and could name sensitive places."""

from typing import Any

from footpath.gateway.venues.hidden_names import HIDDEN, HiddenNames
from footpath.shared.schemas.report import Report
from footpath.shared.schemas.tasks import ModelSpec
from footpath.shared.schemas.versioned import FORMAT_VERSION
from footpath.shared.tasks.stored_models import ids_by_position

_NOTE_ON_RARE_VALUES = "Values of "
_NOTE_ON_SILENCES = "Sensors that fell silent"


def migrate_from_format_1(stored: dict[str, Any], spec: ModelSpec) -> Report:
    for attribute in stored["attributes"].values():
        attribute["rare_values"] = len(attribute.pop("set_aside"))
    patterns = stored["patterns"]
    for pattern, pattern_id in zip(patterns, ids_by_position(len(patterns)), strict=True):
        pattern["id"] = pattern_id
    report = Report(**stored | {"format": FORMAT_VERSION})
    report.notes = [note for note in report.notes if not note.startswith(_NOTE_ON_RARE_VALUES)]
    if spec.places.is_sensitive.any():
        _remove_hidden_names(report, HiddenNames(spec.places))
        silences = report.figures.silent_sensors
        is_hidden = spec.places.hides([silence.sensor for silence in silences])
        report.figures.silent_sensors = [
            one for one, hide in zip(silences, is_hidden, strict=True) if not hide
        ]
        if is_hidden.any():
            report.notes = [note for note in report.notes if not note.startswith(_NOTE_ON_SILENCES)]
    return report


def _remove_hidden_names(report: Report, hidden: HiddenNames) -> None:
    def visible(places: list[str]) -> list[str]:
        return [name for name in places if name.casefold() not in hidden.places]

    def masked(pattern: str) -> str:
        return HIDDEN if hidden.are_in_pattern(pattern) else pattern

    report.settings = hidden.strip_settings(report.settings)
    for attribute in report.attributes.values():
        if attribute.sensor_curve:
            attribute.sensor_curve.places = visible(attribute.sensor_curve.places)
        if by_pattern := attribute.mix.get("pattern"):
            attribute.mix["pattern"] = {masked(name): mix for name, mix in by_pattern.items()}
    for pattern in report.patterns:
        pattern.name = masked(pattern.name)
        pattern.places = {name: pattern.places[name] for name in visible(list(pattern.places))}
        for name in [name for name in pattern.categories if name.casefold() in hidden.categories]:
            del pattern.categories[name]
        if drift := pattern.drift:
            drift.places_gained = visible(drift.places_gained)
            drift.places_lost = visible(drift.places_lost)
