"""A venue's settings: the keys of venue.toml."""

import codecs
import difflib
import re
import tomllib
import zoneinfo
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from footpath.shared.errors import InputError, validated

MINUTES_A_DAY = 24 * 60
_VISIT_GAP_MINUTES_AT_GATES = 600
_STAY_SETTINGS = """
    timezone opening_hours sensor_kind rssi_scale min_rssi stay_gap_minutes min_stay_seconds
    visit_gap_minutes
"""


class Strict(BaseModel):
    """A table that refuses unknown keys and suggests the nearest known one."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given if isinstance(given, dict) else ():
            if key not in keys:
                nearest = difflib.get_close_matches(str(key).lower(), keys, 1, 0.5)
                known = ", ".join(keys)
                hint = f"did you mean {nearest[0]!r}?" if nearest else f"the keys are {known}"
                raise ValueError(f"unknown key {key!r}; {hint}")
        return given


def minute_range(hours: str) -> tuple[int, int]:
    """Return a range such as "22:00-02:00" as (first minute of the day, length in minutes)."""
    clock = r"\s*([01]?\d|2[0-4])(?::([0-5]\d))?\s*"
    match = re.fullmatch(f"{clock}[-\u2013]{clock}", hours)
    if not match:
        raise ValueError(f'{hours!r} is not a range of hours such as "10:00-22:00"')
    start, end = (int(match[i]) * 60 + int(match[i + 1] or 0) for i in (1, 3))
    return start % MINUTES_A_DAY, (end - start) % MINUTES_A_DAY or MINUTES_A_DAY


def _check_hours(hours: str) -> str:
    minute_range(hours)
    return hours


@cache
def _zones() -> dict[str, str]:
    names = zoneinfo.available_timezones() - {"Factory", "localtime"}
    return {name.lower(): name for name in names}


def _check_zone(name: str) -> str:
    if zone := _zones().get(name.strip().lower()):
        return zone
    cities = [key for key in _zones() if key.endswith("/" + name.strip().lower())]
    nearest = cities or difflib.get_close_matches(name.lower(), _zones(), 1)
    hint = f"did you mean {_zones()[nearest[0]]!r}?" if nearest else "use one like 'Europe/Paris'"
    raise ValueError(f"{name!r} is not a known time zone; {hint}")


def _check_encoding(name: str) -> str:
    try:
        b"text".decode(name, "replace")
    except LookupError, UnicodeError:
        raise ValueError(f"{name!r} is not a known encoding; use one like 'cp1252'") from None
    return codecs.lookup(name).name.removesuffix("-sig")


def _check_edges(edges: list[float]) -> list[float]:
    if edges != sorted(set(edges)):
        raise ValueError("give the number at which each band starts, in rising order")
    return edges


Hours = Annotated[str, AfterValidator(_check_hours)]
Name = Annotated[str, Field(min_length=1, max_length=256, pattern=r"^[^\x00]*$")]
Position = Annotated[int, Field(ge=1, le=1000)]
_Joined = Annotated[list[Position | Name], Field(min_length=1, max_length=8)]
# False says that the file has no such column, whatever its header suggests.
Column = Position | Name | _Joined | Literal[False]
Zone = Annotated[Name, AfterValidator(_check_zone)]
Spelling = Annotated[str, Field(max_length=256, pattern=r"^[^\x00]*$")]
# A value and its other spellings, or a spelling and its value.
Spellings = Annotated[dict[Spelling, list[Spelling] | Spelling], Field(max_length=1000)]
Edges = Annotated[list[float], Field(min_length=1, max_length=30), AfterValidator(_check_edges)]
SensorKind = Literal["wifi", "ble", "gate"]
RssiScale = Literal["dbm", "strength", "distance"]
PatternMethod = Literal["poisson", "pure", "sparse", "prior"]
ModelMethod = Literal["default", "svm", "paths", "medoids", "crisp", "fuzzy-knn"]
PATH_METHODS = ("paths", "medoids", "crisp", "fuzzy-knn")
Weighting = Literal[
    "freq", "binary", "idf", "tfidf", "freq-norm", "binary-norm", "idf-norm", "tfidf-norm"
]
SensorRanking = Literal[
    "freq", "user-freq", "tfidf", "freq-norm", "user-freq-norm", "tfidf-norm", "wfreq"
]
DateOrder = Literal["dmy", "mdy", "ymd"]


class Columns(Strict):
    """Where a sightings file keeps each field: a name, a position from 1, or several to join."""

    device: Column | None = None
    sensor: Column | None = None
    time: Column | None = None
    rssi: Column | None = None
    randomized: Column | None = None
    end: Column | None = None
    dwell: Column | None = None
    granted: Column | None = None
    login: Column | None = None
    date_order: DateOrder | None = Field(None, description="How to read dates like 01/02/2026.")
    timezone: Zone | None = Field(
        None, description="The zone of times with no offset, if it is not the venue's."
    )

    @model_validator(mode="after")
    def _check_required(self) -> Self:
        if self.device is False or self.time is False:
            raise ValueError("sightings need a device and a time, so neither can be false")
        return self


class PeopleColumns(Strict):
    """Where a people file keeps each field, as in `Columns`."""

    device: Column | None = None
    login: Column | None = None
    customer_id: Column | None = None


class PlacesColumns(Strict):
    """Where a places file keeps each field, as in `Columns`."""

    model_config = ConfigDict(serialize_by_alias=True)

    sensor: Column | None = None
    place: Column | None = None
    category: Column | None = None
    sensitive: Position | Name | None = None
    outside: Column | None = None
    from_: Column | None = Field(None, alias="from")
    until: Column | None = None
    floor: Column | None = None
    x: Column | None = None
    y: Column | None = None


class NamedPattern(Strict):
    """A pattern that the venue expects: at these categories and places, in these hours."""

    categories: list[Name] = Field([], examples=[["Catering"]])
    places: list[Name] = []
    hours: Hours = Field("00:00-24:00", examples=["11:00-14:00"])

    @property
    def hours_of_day(self) -> list[int]:
        first, length = minute_range(self.hours)
        return sorted({minute // 60 % 24 for minute in range(first, first + length)})


class PatternOptions(Strict):
    method: PatternMethod = "poisson"
    count: int | None = Field(None, ge=1, le=30, description="Chosen from the data if unset.")
    free: int | None = Field(None, ge=0, le=30, description="How many beside the named ones.")
    named: dict[Name, NamedPattern] = Field({}, max_length=30)

    @model_validator(mode="after")
    def _check_options_agree(self) -> Self:
        if self.count and self.free is not None:
            raise ValueError("give count or free, not both")
        total = self.count if self.free is None else len(self.named) + self.free
        self.check_counts(self.method, total, len(self.named), "[patterns.named.NAME] tables")
        return self

    @staticmethod
    def check_counts(method: str, total: int | None, named: int, named_option: str) -> None:
        """Raise InputError unless `method` can find `total` patterns, `named` of them named.

        These rules hold for a venue's settings and for `factorize` alike. `total` is None if the
        data is to decide. `named_option` is what messages call the option that names patterns.
        """
        if total is not None and total < max(named, 1):
            raise InputError(
                "there must be at least one pattern, and one for each name: "
                f"ask for {max(named, 1)} or more, not {total}"
            )
        if method == "prior" and not named:
            raise InputError(f"the method 'prior' needs {named_option}")
        if method in ("pure", "sparse") and named:
            raise InputError(f"the method {method!r} takes no {named_option}")
        if method == "prior" and total not in (None, named):
            raise InputError(
                f"the method 'prior' has only its named patterns: ask for {named}, not {total}"
            )


class PathOptions(Strict):
    clusters: Annotated[int, Field(ge=1, le=50)] | Literal["auto"] = Field(
        8, description="How many typical paths to find. With auto, the Xie-Beni index decides."
    )
    m: float = Field(2, ge=1.1, le=10, description="The fuzzifier.")


class ModelOptions(Strict):
    method: ModelMethod = "default"
    weighting: Weighting = Field("tfidf-norm", description="For the method svm.")
    sensor_ranking: SensorRanking = "wfreq"


class VenueSettings(Strict):
    timezone: Zone | None = Field(
        None, description="An IANA name. UTC if unset.", examples=["Europe/Paris"]
    )
    opening_hours: Hours | None = Field(None, examples=["10:00-22:00"])
    sensor_kind: SensorKind = "wifi"
    rssi_scale: RssiScale = "dbm"
    min_rssi: float | None = Field(
        None, ge=-127, le=1000, description="Weaker sightings are left out.", examples=[-85]
    )
    attributes: list[Name] | None = Field(
        None, max_length=100, description="The columns of the people file to keep and predict."
    )
    stay_gap_minutes: float = Field(10, gt=0, le=100_000)
    min_stay_seconds: float = Field(60, ge=0, le=1_000_000)
    visit_gap_minutes: float = Field(90, gt=0, le=100_000, description="600 at gates, if unset.")
    min_confidence: float = Field(0.5, ge=0, lt=1)
    consent: Literal["enrolled", "everyone"] = "enrolled"
    retention_days: int | None = Field(None, ge=1, le=36_500)
    retrain_every_hours: float | None = Field(None, ge=0.001, le=100_000)
    seed: int = Field(0, ge=0, lt=2**31)
    encoding: Annotated[Name, AfterValidator(_check_encoding)] | None = Field(
        None, description="That of text files. Detected if unset.", examples=["cp1252"]
    )
    columns: Columns = Columns()
    people_columns: PeopleColumns = PeopleColumns()
    places_columns: PlacesColumns = PlacesColumns()
    values: dict[Name, Spellings] = Field(
        {}, max_length=100, description="For each attribute, the spellings to merge."
    )
    bands: dict[Name, Edges] = Field(
        {}, max_length=100, description="For each attribute, the numbers at which bands start."
    )
    patterns: PatternOptions = PatternOptions()
    paths: PathOptions = PathOptions()
    model: ModelOptions = ModelOptions()

    @model_validator(mode="after")
    def _default_for_gates(self) -> Self:
        # A badge may pass no gate for a whole working day.
        if self.sensor_kind == "gate" and "visit_gap_minutes" not in self.model_fields_set:
            self.visit_gap_minutes = _VISIT_GAP_MINUTES_AT_GATES
            self.model_fields_set.remove("visit_gap_minutes")
        return self

    def for_stays(self) -> VenueSettings:
        """Return the settings that stays depend on, with all the others at their defaults."""
        return VenueSettings(**self.model_dump(include=set(_STAY_SETTINGS.split())))

    @property
    def zone(self) -> str:
        return self.timezone or "UTC"

    def check_complete(self) -> Self:
        """Check the rules that hold for a venue's whole settings, but not for a partial update."""
        if self.timezone is None and (self.opening_hours or self.patterns.named):
            what = "opening_hours" if self.opening_hours else "a named pattern"
            raise InputError(f'{what} needs a time zone, such as timezone = "Europe/Paris"')
        if (self.min_rssi or 0) > 0 and self.rssi_scale == "dbm":
            raise InputError(
                f"min_rssi is in dBm, so it must be negative, such as -{self.min_rssi:g}"
            )
        return self


def read_toml(content: bytes) -> dict[str, Any]:
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"The settings are not TOML in UTF-8: {error}") from None


def read_venue_settings(file: Path | None, timezone: str | None) -> VenueSettings:
    """Return a command's settings: those of a venue.toml, if it has one, and its time zone."""
    given = read_toml(file.read_bytes()) if file else {}
    return validated(VenueSettings, given | ({"timezone": timezone} if timezone else {}))
