"""What the gateway and the workers tell each other: ids, object keys and counts, never rows."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel

from footpath.shared.domain.places import Place, Places
from footpath.shared.schemas.api import BadRow
from footpath.shared.schemas.settings import Columns, VenueSettings

MAX_EXAMPLES = 10


class TaskMessage(BaseModel):
    """All that the queue carries. The task's row in the database says the rest."""

    task_id: str
    job_id: str
    strikes: int


class IngestRequest(BaseModel):
    filename: str
    sensor: str | None = None
    columns: Columns = Columns()


class Part(BaseModel):
    key: str
    rows: int
    first_time_us: int
    last_time_us: int


class IngestSummary(BaseModel):
    """What was found in an upload, or in a piece of one."""

    rows_read: int = 0
    rows_unreadable: int = 0
    examples: list[BadRow] = []
    sensors: list[str] = []
    local_times: int = 0
    positive_signals: int = 0
    negative_signals: int = 0
    unknown_signals: int = 0

    def of_file(self, filename: str) -> "IngestSummary":
        examples = [example.model_copy(update={"file": filename}) for example in self.examples]
        return self.model_copy(update={"examples": examples})

    @classmethod
    def total(cls, summaries: Iterable["IngestSummary"]) -> "IngestSummary":
        counts: Counter[str] = Counter()
        examples, sensors = [], set()
        for summary in summaries:
            counts.update({name: value for name, value in summary if isinstance(value, int)})
            examples += summary.examples
            sensors.update(summary.sensors)
        fields: dict[str, Any] = dict(counts)
        return cls(**fields, examples=examples[:MAX_EXAMPLES], sensors=sorted(sensors))


class IngestOutput(BaseModel):
    summary: IngestSummary = IngestSummary()
    parts: list[Part] = []
    # The arguments of further tasks, if the file was cut up.
    pieces: list[dict[str, Any]] = []
    # How far this task moves the line numbers of the next.
    lines: int = 0


class AnalysisRequest(BaseModel):
    # The uploads that were still being read.
    waits_for: list[str]
    compare: bool = False
    # Whether it is to replace results that hold what they may no longer.
    owed: bool = False


class AnalysisSpec(BaseModel):
    """What an analysis works on, fixed when it starts."""

    settings: VenueSettings
    # The places that results may name. Of a sensitive place, a job is told only the sensors.
    places: Places
    hidden_sensors: list[list[str]] = []
    # A copy of the people, with the shard that each customer is at `home` in.
    people_key: str
    last_part: int
    shards: int
    # Whether some customer has devices in several shards.
    routed: bool
    ingested: IngestSummary
    previous_job_id: str | None
    # The job whose models are applied.
    model_job_id: str
    # Whether to score every method and publish nothing.
    compare: bool = False
    # For a refresh: the first part to read, and the stretch of time that the new sightings touch.
    first_part: int = 0
    window_us: tuple[int, int] = (0, 0)

    @property
    def all_places(self) -> Places:
        """`places`, followed by the sensitive ones, which have no names."""
        hidden = [
            Place(name="", category="", sensors=sensors, sensitive=True)
            for sensors in self.hidden_sensors
        ]
        return Places(items=self.places.items + hidden)
