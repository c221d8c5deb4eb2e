"""What the gateway and the ingest service tell each other about sightings."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from pydantic import BaseModel

from footpath.shared.reading.text_files import Piece
from footpath.shared.schemas.api import BadRow, SightingsReceipt, Understood
from footpath.shared.schemas.settings import Columns, DateOrder, RssiScale, VenueSettings
from footpath.shared.schemas.versioned import Versioned

MAX_EXAMPLES, _MAX_NOTES = 10, 30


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
    """An upload, and the venue's settings when it came."""

    filename: str
    # For a file with no sensor column: the sensor, or a name to use if no column may be one.
    sensor: str | None = None
    folder: str | None = None
    columns: Columns = Columns()
    timezone: str | None = None
    encoding: str | None = None
    rssi_scale: RssiScale = "dbm"
    # Where a log gives a sensor two names, the places file decides.
    places_key: str | None = None
    # How many bytes at the start of the file are known to be ASCII.
    ascii_bytes: int = 0

    @classmethod
    def under(cls, settings: VenueSettings, **upload: Any) -> IngestRequest:
        wanted = {"columns", "timezone", "encoding", "rssi_scale"}
        return cls(**settings.model_dump(include=wanted), **upload)


class IngestSummary(BaseModel):
    """What was found in an upload, or in a piece of one."""

    rows_read: int = 0
    rows_unreadable: int = 0
    refused_swipes: int = 0
    # Rows of a known layout that are about something else, such as a wired client.
    not_sightings: int = 0
    examples: list[BadRow] = []
    sensors: list[str] = []
    local_times: int = 0
    positive_signals: int = 0
    negative_signals: int = 0
    unknown_signals: int = 0
    # The names of the files in which most signals are positive. Each file is judged alone.
    positive_files: list[str] = []
    understood: Understood = Understood()

    def of_file(self, name: str) -> IngestSummary:
        """Return the summary as that of a whole file, or of an archive, with this name."""

        def path(inner: str) -> str:
            return "/".join(filter(None, [name, inner]))

        is_positive = self.positive_signals > max(self.negative_signals, 1)
        positive_files = self.positive_files or [""] * is_positive
        examples = [bad.model_copy(update={"file": path(bad.file)}) for bad in self.examples]
        update = {"examples": examples, "positive_files": list(map(path, positive_files))}
        return self.model_copy(update=update)

    @property
    def left_out(self) -> dict[str, int]:
        return {
            "unreadable": self.rows_unreadable,
            "refused_swipes": self.refused_swipes,
            "not_sightings": self.not_sightings,
        }

    def receipt(self) -> SightingsReceipt:
        return SightingsReceipt(
            **dict(self.understood),
            rows_read=self.rows_read,
            rows_unreadable=self.rows_unreadable,
            left_out={reason: rows for reason, rows in self.left_out.items() if rows},
            examples=self.examples,
        )

    @classmethod
    def total(cls, summaries: Iterable[IngestSummary]) -> IngestSummary:
        counts: Counter[str] = Counter()
        examples, sensors, positive_files, understood = [], set(), [], []
        for summary in summaries:
            counts.update({name: value for name, value in summary if isinstance(value, int)})
            examples += summary.examples
            sensors.update(summary.sensors)
            positive_files += summary.positive_files
            understood.append(summary.understood)
        fields: dict[str, Any] = dict(counts)
        return cls(
            **fields,
            examples=examples[:MAX_EXAMPLES],
            sensors=sorted(sensors),
            positive_files=positive_files[:MAX_EXAMPLES],
            understood=_merged(understood),
        )


def _merged(parts: list[Understood]) -> Understood:
    """Return what was understood of an upload from that of its parts, which may differ."""

    def listed(values: Iterable[str | None]) -> str | None:
        return ", ".join(list(dict.fromkeys(filter(None, values)))[:MAX_EXAMPLES]) or None

    fields = dict.fromkeys(field for part in parts for field in part.columns)
    notes = list(dict.fromkeys(note for part in parts for note in part.notes))
    return Understood(
        layout=listed(part.layout for part in parts),
        columns={name: listed(part.columns.get(name) for part in parts) or "" for name in fields},
        encoding=listed(part.encoding for part in parts),
        first_date=min(filter(None, (part.first_date for part in parts)), default=None),
        last_date=max(filter(None, (part.last_date for part in parts)), default=None),
        notes=notes[:_MAX_NOTES],
    )


class Reading(BaseModel):
    """How to read one table of sightings. It is decided once, and holds for all of its rows."""

    # As many blanks as there are columns, if the file has no header.
    header: list[str]
    # The positions of each field's columns, from 0.
    columns: dict[str, list[int]]
    # The sensor, if no column has it.
    sensor: str | None = None
    date_order: DateOrder | None = None


class PieceRequest(Versioned):
    piece: Piece
    reading: Reading


class IngestOutput(Versioned):
    summary: IngestSummary = IngestSummary()
    parts: list[Part] = []
    # If the file was cut up, the arguments of a task for each piece.
    pieces: list[PieceRequest] = []
    # How many lines this task covered, which the next task's line numbers lack.
    lines: int = 0


class Purge(BaseModel):
    """The sightings to delete: those of these devices or uploads, or from before this time."""

    # Pseudonyms of devices and of logins.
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
