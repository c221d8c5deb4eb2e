"""report.json: what a job found."""

import datetime as dt
from typing import Any

from pydantic import BaseModel, Field

from footpath.shared.schemas.api import BadRow, Pattern
from footpath.shared.schemas.footfall import Gap, Unit
from footpath.shared.schemas.settings import ModelMethod, VenueSettings
from footpath.shared.schemas.versioned import Versioned


def _optional() -> Any:
    """Return a field that the JSON leaves out when it has no value."""
    return Field(None, exclude_if=lambda value: value is None)


class StayCounts(BaseModel):
    rows_kept: int
    left_out: dict[str, int] = Field(description="Sightings, by the reason.")
    devices_left_out: dict[str, int] = {}
    times_in_a_clock_change: int
    visitors: int
    visits: int
    stays: int
    passes: int = Field(0, description="Days on which someone was heard only outside.")
    customers: int
    customers_not_seen: int
    visitors_not_enrolled: int


class Counts(StayCounts):
    rows_read: int
    rows_left_out: int


class DayFigures(BaseModel):
    date: dt.date
    visits: int
    visitors: int
    new: int | None = Field(description="Null where ids do not last.")
    returning: int | None


class HourFigures(BaseModel):
    hour: int
    visits: int = Field(description="Visits that start in this hour.")
    visitors: int = Field(description="People who were ever present in this hour.")


class VisitLengths(BaseModel):
    mean_visit_seconds: int
    from_minutes: list[int] = Field(description="Where each bin starts.")
    visits: list[int]


class PlaceFigures(BaseModel):
    place: str
    category: str
    visitors: int
    share: float = Field(description="Of all visitors.")
    stays: int
    mean_dwell_seconds: int


class Flow(BaseModel):
    origin: str
    destination: str
    moves: int


class Silence(BaseModel):
    sensor: str
    since: dt.date | None = Field(description="Null if it was never heard.")
    back_on: dt.date | None


class PlaceChange(BaseModel):
    place: str
    visits: int
    visits_before: int


class WeekChange(BaseModel):
    """The last seven whole days, against the seven before."""

    to: dt.date
    visits: int
    visits_before: int
    beyond_chance: bool
    has_gap: bool
    comparable: bool = Field(description="False if a day, or a tenth of the places, is in a gap.")
    places: list[PlaceChange] = Field(description="Up to three that moved beyond chance.")


class Peaks(BaseModel):
    """The busiest, with those that tie with it. A list is empty if none stands out from chance."""

    hours: list[int] = []
    weekdays: list[int] = Field([], description="From 0 for Monday, by their mean day.")
    places: list[str] = []


class Figures(BaseModel):
    unit: Unit = "people"
    by_day: list[DayFigures] = Field(description="The days that have a visit.")
    by_hour: list[HourFigures]
    visits_by_weekday_and_hour: list[list[int]] = Field(description="From Monday.")
    days_by_weekday: list[int] = Field([], description="How many of each have data, from Monday.")
    dwell: VisitLengths
    visitors_by_visits: list[int] = Field(description="For 1, 2, ... and 10 or more visits.")
    returning_visitors: int | None = Field(description="Null where ids do not last.")
    places: list[PlaceFigures]
    flows: list[Flow] = Field(description="The commonest moves. The next field counts the rest.")
    flows_left_out: int = 0
    category_flows: list[Flow]
    category_flows_left_out: int = 0
    silent_sensors: list[Silence]
    gaps: list[Gap] = []
    last_week: WeekChange | None = None
    peaks: Peaks = Peaks()
    notes: list[str] = []


class PatternFit(BaseModel):
    method: str
    rmse: float
    zeros: float


class TypicalPath(BaseModel):
    path: list[str]
    share: float = Field(description="Of the visits to several categories: those most like it.")
    exact_share: float | None = Field(None, description="Those that took exactly this path.")


class MethodScores(BaseModel):
    """Cross-validated scores. They are null for an attribute with too few labels."""

    auc: float | None = None
    auc_interval: tuple[float, float] | None = None
    accuracy: float | None = None
    baseline_accuracy: float | None = None


class ValueScores(BaseModel):
    precision: float
    recall: float
    f: float
    baseline_f: float | None = _optional()


class CalibrationBin(BaseModel):
    said: float
    observed: float
    count: int


class Coverage(BaseModel):
    min_confidence: float
    coverage: float
    precision: float


class TellingPlace(BaseModel):
    place: str
    value: str
    share: float
    usual_share: float


class SensorCurve(BaseModel):
    sensors: list[int]
    best_first: list[float]
    random: list[float]
    enough: int
    places: list[str]
    answer: str


class AttributeModel(BaseModel):
    """What is stored of an attribute's model, beside its arrays."""

    values: list[str] = Field(description="The values that are predicted.")
    bands: dict[str, float] | None = Field(description="For numbers: where each band starts.")
    reason: str | None = Field(description="Why nothing is predicted, if that is so.")


class AttributeReport(AttributeModel, MethodScores):
    method: ModelMethod
    common: list[str] = Field(description="The values that have enough labels to be named.")
    labels: int
    rare_values: int
    held_out: int | None = _optional()
    by_value: dict[str, ValueScores] | None = _optional()
    confusion: list[list[int]] | None = _optional()
    calibration_error: float | None = _optional()
    calibration: list[CalibrationBin] | None = _optional()
    coverage: list[Coverage] | None = _optional()
    telling_places: list[TellingPlace] | None = _optional()
    leave_one_out: dict[str, ValueScores] | None = _optional()
    sensor_curve: SensorCurve | None = _optional()
    mix: dict[str, dict[str, list[int | None]]] = Field(
        {}, description="By place, hour or pattern, then by group: the customers with each value."
    )


class Report(Versioned):
    venue: str
    job: str
    made_at: str
    settings: VenueSettings
    counts: Counts
    unreadable_examples: list[BadRow]
    unknown_sensors: list[str]
    figures: Figures
    patterns: list[Pattern]
    pattern_fit: PatternFit | None
    typical_paths: list[TypicalPath]
    attributes: dict[str, AttributeReport]
    notes: list[str]
