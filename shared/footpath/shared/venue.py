"""A venue's settings: the keys of venue.toml."""

import difflib
import re
import zoneinfo
from functools import cache
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

MINUTES_A_DAY = 24 * 60


class Strict(BaseModel):
    """A table that refuses unknown keys and suggests the nearest known one."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                nearest = difflib.get_close_matches(str(key).lower(), cls.model_fields, 1, 0.5)
                known = ", ".join(cls.model_fields)
                hint = f"did you mean {nearest[0]!r}?" if nearest else f"the keys are {known}"
                raise ValueError(f"unknown key {key!r}; {hint}")
        return given


def minute_range(hours: str) -> tuple[int, int]:
    """ "10:00-22:00" as (first minute of the day, length in minutes). It may cross midnight."""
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


Hours = Annotated[str, AfterValidator(_check_hours)]
Name = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00]*$")]
Position = Annotated[int, Field(ge=1, le=1000)]
Column = Position | Name | Annotated[list[Position | Name], Field(min_length=1, max_length=8)]
SensorKind = Literal["wifi", "ble", "gate"]
RssiScale = Literal["dbm", "strength", "distance"]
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
    date_order: DateOrder | None = Field(None, description="How to read dates like 01/02/2026.")


class PatternOptions(Strict):
    count: int | None = Field(None, ge=1, le=30, description="Chosen from the data if unset.")


class VenueSettings(Strict):
    timezone: Annotated[Name, AfterValidator(_check_zone)] | None = Field(
        None, description="An IANA name. UTC if unset.", examples=["Europe/Paris"]
    )
    opening_hours: Hours | None = Field(None, examples=["10:00-22:00"])
    sensor_kind: SensorKind = "wifi"
    rssi_scale: RssiScale = "dbm"
    attributes: list[Name] | None = Field(
        None, max_length=100, description="The columns of the people file to keep and predict."
    )
    stay_gap_minutes: float = Field(10, gt=0, le=100_000)
    min_stay_seconds: float = Field(60, ge=0, le=1_000_000)
    visit_gap_minutes: float = Field(90, gt=0, le=100_000)
    min_confidence: float = Field(0.5, ge=0, lt=1)
    consent: Literal["enrolled", "everyone"] = "enrolled"
    retention_days: int | None = Field(None, ge=1, le=36_500)
    seed: int = Field(0, ge=0, lt=2**31)
    columns: Columns = Columns()
    patterns: PatternOptions = PatternOptions()

    @property
    def zone(self) -> str:
        return self.timezone or "UTC"

    @model_validator(mode="after")
    def _hours_need_a_zone(self) -> Self:
        if self.timezone is None and self.opening_hours:
            raise ValueError('opening_hours needs a time zone, such as timezone = "Europe/Paris"')
        return self
