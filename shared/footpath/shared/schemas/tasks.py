"""What the gateway and the workers tell each other about analyses: ids, keys and counts."""

from footpath.shared.domain.places import Places
from footpath.shared.schemas.api import Pattern
from footpath.shared.schemas.report import (
    AttributeReport,
    Figures,
    MethodScores,
    PatternFit,
    StayCounts,
    TypicalPath,
)
from footpath.shared.schemas.settings import VenueSettings
from footpath.shared.schemas.stay_table import StayTable
from footpath.shared.schemas.versioned import Versioned


class TaskMessage(Versioned):
    """All that the queue carries. The task's row in the database says the rest."""

    task_id: str
    job_id: str
    failed_attempts: int


class ModelSpec(Versioned):
    """The settings and the places with which a job fits its models."""

    settings: VenueSettings
    places: Places


class AnalysisSpec(ModelSpec):
    """What an analysis or a rescoring works on, fixed when it starts."""

    table: StayTable
    shards: int
    # The stored attributes that the setting `attributes` allows.
    attributes: list[str]
    # The job whose models are applied: this one, unless it is a rescoring.
    model_job_id: str
    # The job whose patterns may hand their names on.
    previous_job_id: str | None = None
    # True to score every method and publish nothing.
    compare: bool = False
    # By attribute, where its bands start: as the settings say, and as they did in the last job.
    chosen_edges: dict[str, list[float]] = {}
    earlier_edges: dict[str, list[float]] = {}

    def edges_of(self, attribute: str) -> tuple[list[float], list[float]]:
        return self.chosen_edges.get(attribute, []), self.earlier_edges.get(attribute, [])


class ChangedVisitors(Versioned):
    """Whom a rescoring concerns: everyone, or those whose stays or stated values have changed."""

    everyone: bool
    # Objects with a column `visitor`.
    stale_keys: list[str]
    # Customers count as changed if their rows are newer than this input.
    scored_input: int


class GatherOutput(Versioned):
    customers: int
    # Only an analysis counts the rest.
    counts: StayCounts | None = None


class CountsOutput(Versioned):
    counts: StayCounts
    # Listed sensors that were heard on a date when they had no place.
    vacant_sensors: list[str]


class PatternsOutput(Versioned):
    patterns: list[Pattern]
    pattern_fit: PatternFit | None


class PathsOutput(Versioned):
    typical_paths: list[TypicalPath]


class TrainingOutput(Versioned):
    attributes: dict[str, AttributeReport] = {}
    # For a job that compares methods: the scores by attribute and method.
    comparison: dict[str, dict[str, MethodScores]] = {}


class ReportRequest(Versioned):
    venue: str
    # What was said of the people file when it was read. None if there is no such file.
    people_notes: list[str] | None
    figures: Figures
