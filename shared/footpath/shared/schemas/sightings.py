"""What the gateway and the ingest service tell each other about sightings."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from pydantic import BaseModel

from footpath.shared.reading.text_files import Piece
from footpath.shared.schemas.api import BadRow
from footpath.shared.schemas.settings import Columns, DateOrder
from footpath.shared.schemas.versioned import Versioned

MAX_EXAMPLES = 10


class Span(NamedTuple):
    """The first and last written times of a part's sightings on one UTC day, and their number."""

    first_us: int
    last_us: int
    rows: int


class Part(BaseModel):
    """A stored file of sightings."""

    key: str
    spans: list[Span]


class IngestRequest(Versioned):
    filename: str
    sensor: str | None = None
    columns: Columns = Columns()


class IngestSummary(BaseModel):
    """What was found in an upload, or in a piece of one."""

    rows_read: int = 0
    rows_unreadable: int = 0
    refused_swipes: int = 0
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


class PieceRequest(Versioned):
    piece: Piece
    date_order: DateOrder | None


class IngestOutput(Versioned):
    summary: IngestSummary = IngestSummary()
    parts: list[Part] = []
    # If the file was cut up, the arguments of a task for each piece.
    pieces: list[PieceRequest] = []
    # How many lines this task covered, which the next task's line numbers lack.
    lines: int = 0


class Purge(BaseModel):
    """The sightings to delete: those of these devices or uploads, or from before this time."""

    devices: list[int] = []
    uploads: list[str] = []
    before_us: int = 0


class RewriteRequest(Versioned):
    """Each group of parts is to become one part, without the purged sightings."""

    groups: list[list[str]]
    purge: Purge
    # Parts of format 1 are not in order of day, so they are rewritten even if nothing is purged.
    unsorted: list[str] = []


class Rewritten(BaseModel):
    old_keys: list[str]
    # None if no sighting is left.
    new: Part | None
    # When the purged sightings were.
    purged: list[Span]


class RewriteOutput(Versioned):
    """A group that needed no change is not listed."""

    groups: list[Rewritten]
