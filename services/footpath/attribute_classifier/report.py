"""Putting the findings of a job's stages together as report.json."""

import datetime as dt
from typing import Any

from footpath.attribute_classifier.breakdowns import hide_small_groups
from footpath.shared.domain.stays import attribute_id
from footpath.shared.schemas.report import Counts, Report, StayCounts
from footpath.shared.schemas.sightings import IngestSummary
from footpath.shared.schemas.tasks import (
    CountsOutput,
    PathsOutput,
    PatternsOutput,
    ReportRequest,
    TrainingOutput,
)
from footpath.shared.storage.array_trees import nested
from footpath.shared.tasks.work import Work
from footpath.shared.wording import counted, listed

_MOST_GAPS = 10
NO_PATTERNS = (
    "The venue has no distinct patterns: no way of dividing its visits shows up again in random "
    "halves of the visitors. More visitors may show some."
)


def build_report(work: Work) -> Report:
    request, inputs = ReportRequest(**work.arguments), work.spec.table.inputs
    (tallied,) = work.outputs("sessionizer.counts", CountsOutput)
    (patterns,) = work.outputs("tensor-factorization.fit", PatternsOutput)
    (paths,) = work.outputs("path-gender.fit", PathsOutput)
    (training,) = work.outputs("attribute-classifier.train", TrainingOutput)
    sensors = inputs.ingested.sensors
    is_known = inputs.places.knows(sensors)
    report = Report(
        venue=request.venue,
        job=work.job.id,
        made_at=dt.datetime.now(dt.UTC).isoformat(timespec="seconds"),
        settings=work.spec.settings,
        counts=_with_rows_read(tallied.counts, inputs.ingested),
        unreadable_examples=inputs.ingested.examples,
        unknown_sensors=[name for name, known in zip(sensors, is_known, strict=True) if not known],
        figures=request.figures,
        patterns=patterns.patterns,
        pattern_fit=patterns.pattern_fit,
        typical_paths=paths.typical_paths,
        attributes=training.attributes,
        notes=[],
    )
    _add_mixes(work, report)
    report.notes = [
        *([NO_PATTERNS] if report.counts.stays and not report.patterns else []),
        *(request.people_notes or []),
        *_notes_on_people(report, has_people_file=request.people_notes is not None),
        *_notes_on_sightings(report, inputs.ingested, tallied.vacant_sensors),
    ]
    return report


def _with_rows_read(counts: StayCounts, ingested: IngestSummary) -> Counts:
    """Account for every row that was read. Those no longer stored were erased or have expired."""
    left_out = ingested.left_out | counts.left_out
    left_out["erased_or_expired"] = ingested.rows_read - counts.rows_kept - sum(left_out.values())
    return Counts(
        **counts.model_dump(exclude={"left_out"}),
        left_out=left_out,
        rows_read=ingested.rows_read,
        rows_left_out=sum(left_out.values()),
    )


def _add_mixes(work: Work, report: Report) -> None:
    """Give each attribute the expected number of customers with each value in each group."""
    totals: dict[str, Any] = {}
    for shard in range(work.spec.shards):
        for key, array in work.read_arrays("breakdowns", shard).items():
            totals[key] = totals.get(key, 0) + array
    thousandths = nested(totals)
    groups = {
        "all": ["all"],
        "place": work.spec.places.names,
        "hour": [str(hour) for hour in range(24)],
        "pattern": [pattern.name for pattern in report.patterns],
    }
    for name, attribute in report.attributes.items():
        attribute.mix = {
            way: {
                group: shown
                for group, people in zip(groups[way], table / 1000, strict=True)
                if any(shown := hide_small_groups(people))
            }
            for way, table in thousandths.get(attribute_id(name), {}).items()
        }


def _notes_on_people(report: Report, has_people_file: bool) -> list[str]:
    counts, notes = report.counts, []
    if not report.attributes:
        notes.append(
            "No attribute was predicted. That needs a people file with a device or login and an "
            "attribute, such as gender, that has two values with 10 labels each."
        )
    for name, attribute in report.attributes.items():
        if attribute.rare_values and attribute.values:
            rare = counted(attribute.rare_values, "value")
            notes.append(f"{name} has {rare} with too few labels to predict.")
    if has_people_file and counts.stays and counts.customers == counts.customers_not_seen:
        notes.append(
            "No device or login in the people file was seen. Are the ids of the same kind?"
        )
    if unlisted := counts.visitors_not_enrolled:
        notes.append(
            f"The people file lacks {counted(unlisted, 'visitor')}, who went unpredicted. "
            'consent = "everyone" predicts for them too, where that is lawful.'
        )
    return notes


def _notes_on_sightings(
    report: Report, ingested: IngestSummary, vacant_sensors: list[str]
) -> list[str]:
    notes = []
    if not report.counts.stays:
        notes.append(
            "No stay was found. Check the rows left out, the time zone and min_stay_seconds."
        )
    if sensors := report.unknown_sensors:
        notes.append(f"Sensors that the places file omits were left out: {listed(sensors)}.")
    if vacant_sensors:
        shown = listed(vacant_sensors)
        notes.append(f"These sensors were left out on dates when they have no place: {shown}.")
    gaps = report.figures.gaps
    notes += [*report.figures.notes, *(gap.message for gap in gaps[-_MOST_GAPS:])]
    if earlier := len(gaps[:-_MOST_GAPS]):
        notes.append(f"Before those, the data has {counted(earlier, 'more gap')}.")
    if ingested.unknown_signals > ingested.negative_signals + ingested.positive_signals:
        notes.append("Most signals are values that mean unknown, so echoes cannot be told apart.")
    if unclear := report.counts.times_in_a_clock_change:
        notes.append(
            f"{counted(unclear, 'time')} without an offset fell in a change of the clocks. "
            "A repeated hour was read as the first, and a skipped one as if they had not moved."
        )
    return notes
