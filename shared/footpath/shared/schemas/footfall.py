"""The questions that can be asked of a venue's visits, and their answers."""

import datetime as dt
from html import escape
from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator
lazy import polars as pl

from footpath.shared.schemas.settings import Name, Strict

type Unit = Literal["people", "devices"]
By = Literal["hour", "day", "week", "month", "weekday", "place", "category", "floor"]
Compare = Literal["previous", "year"]


def _as_date(given: object) -> object:
    try:
        return dt.date.fromisoformat(given) if isinstance(given, str) else given
    except ValueError:
        raise ValueError("write a date as year, month and day, such as 2026-03-02") from None


Date = Annotated[
    dt.date, Field(ge=dt.date(1970, 1, 1), le=dt.date(2199, 12, 31)), BeforeValidator(_as_date)
]
_AS_LIST = BeforeValidator(lambda given: [str(given)] if isinstance(given, str | int) else given)
Names = Annotated[list[Name], Field(max_length=200), _AS_LIST]


class Period(Strict):
    """The venue's dates, inclusive. Without them, its first and last with data."""

    model_config = ConfigDict(serialize_by_alias=True)

    from_: Date | None = Field(None, alias="from")
    to: Date | None = None

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.from_ and self.to and self.to < self.from_:
            raise ValueError(f"'to' ({self.to}) is before 'from' ({self.from_})")
        return self


class ComparedPeriod(Period):
    compare: Compare | None = Field(None, description="`year` is 364 days earlier.")


class Filters(Period):
    """A filter that is repeated matches any of its values. Different filters must all match."""

    place: Names = []
    category: Names = []
    floor: Names = []
    pattern: Names = Field([], description="A customer's main pattern, by its id or its name.")
    attribute: Names = Field([], description="Such as `gender:female`.")


class FootfallQuery(Filters, ComparedPeriod):
    by: By | None = None


class Gap(BaseModel):
    """Days with no data where there usually is some."""

    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    kind: Literal["days", "floor", "sensors"]
    from_: dt.date = Field(alias="from")
    to: dt.date
    ongoing: bool = Field(False, description="True if it lasts to the end of the data.")
    floor: str | None = None
    sensors: list[str] = []
    places: list[str] = Field([], description="Those of the silent sensors.")
    neighbours: list[str] = Field([], description="Places that may have taken their stays.")
    message: str


class Totals(BaseModel):
    """A figure is null if it cannot be known: in a gap, for a small group, or after expiry."""

    visitors: int | float | None = Field(None, description="Distinct over all the days.")
    visits: int | float | None = None
    new_visitors: int | float | None = Field(None, description="Those on their first visit.")
    mean_visit_seconds: float | None = None
    passes: int | None = None
    capture_rate: float | None = None
    days: int = Field(description="The days with data that it covers.")
    visits_per_day: float | None = None
    rests_on: int | None = Field(
        None, description="By pattern or attribute: the customers for whom that is known."
    )
    hidden: bool = Field(False, description="True for a group of under 11 people.")
    has_gap: bool = False


class FootfallRow(Totals):
    key: int | str


class Answer(BaseModel):
    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    from_: dt.date | None = Field(alias="from", description="Null if there is no data yet.")
    to: dt.date | None
    unit: Unit = Field(description="What a visitor is: `devices` where ids do not last.")
    gaps: list[Gap]
    notes: list[str]


class PeriodFootfall(Answer):
    totals: Totals
    rows: list[FootfallRow]


class Change(BaseModel):
    """From the compared period to this one: 0.05 is a rise of 5%."""

    visitors: float | None
    visits: float | None
    has_gap: bool = Field(description="True if a gap touches either period.")


class Footfall(PeriodFootfall):
    """Its `gaps` include those of the compared period."""

    compared: PeriodFootfall | None = None
    change: Change | None = Field(None, description="Null unless both have as many whole days.")

    def as_frame(self) -> pl.DataFrame:
        """Return the rows, or else the totals, with their dates. Those compared follow."""
        has_rows = bool(self.rows or (self.compared and self.compared.rows))
        records = [
            {
                "key": "total",
                **dict(row),
                "from": period.from_,
                "to": period.to,
                "unit": period.unit,
            }
            for period in filter(None, [self, self.compared])
            for row in (period.rows if has_rows else [period.totals])
        ]
        return pl.DataFrame(records, infer_schema_length=None, strict=False)

    def _repr_html_(self) -> str:
        remarks = [*self.notes, *(gap.message for gap in self.gaps)]
        return self.as_frame()._repr_html_() + "".join(f"<p>{escape(one)}</p>" for one in remarks)


class VenueFootfall(Footfall):
    venue: str


class VenuesFootfall(BaseModel):
    venues: list[VenueFootfall]


class CrossVisit(BaseModel):
    place: str
    category: str
    visitors: int | float = Field(description="Those who came here too in the period.")
    share: float = Field(description="Of the chosen places' visitors.")
    usual_share: float = Field(description="Of all the venue's visitors.")
    has_gap: bool


class CrossVisits(Answer):
    visitors: int | float | None = Field(description="Those of the chosen places.")
    rows: list[CrossVisit]


class HourOccupancy(BaseModel):
    key: int = Field(description="The hour of the day.")
    visitors: int | float | None = Field(description="Those present in it on any of the days.")
    mean_visitors: float | None = Field(description="Those present in it on a mean day.")
    most_visitors: int | float | None = Field(description="The same, on its busiest day.")


class Occupancy(Answer):
    now: int | float | None = Field(description="Null unless there was a stay in the last day.")
    rows: list[HourOccupancy]


class Cohort(BaseModel):
    key: str = Field(description="The month of their first visit.", examples=["2026-03"])
    visitors: int | float | None
    returned: int | float | None = Field(description="Those who came again by the period's end.")
    return_rate: float | None
    returned_by_month: list[int | float | None] = Field(description="From that same month on.")


class Cohorts(Answer):
    rows: list[Cohort]
