"""What the HTTP API takes and gives."""

import datetime as dt
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from footpath.shared.schemas.settings import Name, Strict, VenueSettings

VENUE_NAME = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"
MAX_PAGE = 10_000
MAX_BATCH = 1000
Scope = Literal["admin", "ingest", "campaign", "viewer", "metrics"]
Vendor = Literal["meraki", "mist", "raddec"]
Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
MissingServices = Annotated[
    list[str],
    Field(
        description="Services that it needs and that have no worker, or none that reaches the "
        "queue. Start one with `footpath worker SERVICE`.",
        examples=[["sessionizer"]],
    ),
]
# Findings are the report, its figures and the patterns. Audiences follow the predictions.
ResultKind = Literal["findings", "predictions"]
ResultFile = Literal["predictions.csv", "stays.csv", "visits.csv", "report.json", "report.html"]


class Problem(BaseModel):
    """An error, as in RFC 9457."""

    type: str = "about:blank"
    title: str = Field(examples=["Not Found"])
    status: int = Field(examples=[404])
    detail: str = Field(examples=["There is no venue 'larch'."])


class KeyRequest(Strict):
    scope: Scope
    venue: Annotated[str, Field(pattern=VENUE_NAME)] | None = Field(
        None, description="The only venue that the key sees.", examples=["larch"]
    )
    label: Name | None = Field(None, examples=["newsletter"])


class Key(BaseModel):
    id: str
    scope: Scope
    venue: str | None
    label: str | None
    created_at: dt.datetime


class NewKey(Key):
    key: str = Field(description="Shown once. Only its hash is stored.")


class VenueRef(BaseModel):
    name: str = Field(pattern=VENUE_NAME, examples=["larch"])


class Venue(VenueRef):
    settings: VenueSettings
    places: int | None = Field(description="Null until a places file is sent.", examples=[110])
    customers: int | None = Field(description="Null until a people file is sent.", examples=[3000])
    sightings: int = Field(description="Stored rows.", examples=[968_000])
    model_version: str | None = Field(description="The job whose results are served.")
    ignored_devices: int = Field(0, description="How many the ignore list holds.")
    up_to_date: bool = Field(
        True, description="Whether stays and predictions reflect all that was accepted."
    )
    problem: str | None = Field(None, description="Why they cannot be brought up to date.")
    withheld: list[ResultKind] = Field(
        [], description="What gets 409 until a job has left out what was hidden or erased."
    )


class _TableReceipt(BaseModel):
    columns: dict[str, str] = Field({}, description="The column taken for each field.")
    encoding: str | None = Field(None, description="Null unless it is text.", examples=["utf-8"])


class PlacesReceipt(_TableReceipt):
    places: int = Field(examples=[110])
    sensors: int = Field(examples=[140])
    categories: int = Field(examples=[11])
    sensitive: int = Field(description="Places that are hidden.", examples=[1])
    outside: int = Field(0, description="Places that make passes, not stays.")
    notes: list[str] = Field([], description="Columns of yes and no that were ignored.")


class IgnoredDevicesReceipt(BaseModel):
    devices: int = Field(examples=[12])


class PeopleReceipt(_TableReceipt):
    customers: int = Field(examples=[3000])
    attributes: list[str] = Field(examples=[["gender", "age"]])
    removed: int = Field(0, description="Customers of the last file that this one lacks.")
    erased_rows_skipped: int = 0
    notes: list[str] = Field([], description="Dropped columns, and merged spellings.")


class BadRow(BaseModel):
    file: str = ""
    line: int
    cause: str


class Understood(BaseModel):
    """How a file of sightings was read."""

    layout: str | None = Field(
        None, description="The system whose export it is.", examples=["UniFi sessions"]
    )
    columns: dict[str, str] = Field(
        {}, description="The column taken for each field.", examples=[{"device": "Client MAC"}]
    )
    encoding: str | None = Field(None, description="Null unless it is text.", examples=["utf-8"])
    first_date: dt.date | None = None
    last_date: dt.date | None = None
    notes: list[str] = []


class SightingsReceipt(Understood):
    rows_read: int = 0
    rows_unreadable: int = 0
    left_out: dict[str, int] = Field({}, description="Rows that were not kept, by the reason.")
    examples: list[BadRow] = Field([], description="The first unreadable rows.")


class Upload(SightingsReceipt):
    id: str
    filename: str = Field(examples=["march.csv"])
    status: Literal["ingesting", "ingested", "refused", "withdrawn"]
    error: str | None = None
    missing_services: MissingServices = []
    created_at: dt.datetime


class FeedSettings(Strict):
    secret: Name = Field(
        min_length=8,
        description="The secret that was set at the vendor.",
        examples=["long-and-random"],
    )
    validator: str = Field(
        "",
        pattern="^[A-Za-z0-9_-]{0,200}$",
        description="For Meraki: the text that its dashboard shows.",
    )


class PushReceipt(BaseModel):
    sightings: int = Field(examples=[3])
    unreadable: int


class Stage(BaseModel):
    name: str = Field(examples=["sessionizer"])
    status: Status
    done: int = Field(description="Tasks finished.")
    total: int = Field(description="Tasks known so far.")
    seconds: float = Field(description="Time that workers spent on the finished tasks.")


class Job(BaseModel):
    id: str
    venue: str
    status: Status
    progress: float = Field(description="From 0 to 1.", examples=[0.4])
    stages: list[Stage]
    missing_services: MissingServices = []
    error: str | None
    created_at: dt.datetime
    finished_at: dt.datetime | None
    comparison: dict[str, Any] | None = Field(None, description="Scores, if it compares methods.")


class PatternDrift(BaseModel):
    places_gained: list[str] = Field(examples=[["Bakery"]])
    places_lost: list[str]
    hours_gained: list[int] = Field(examples=[[14]])
    hours_lost: list[int]


class Pattern(BaseModel):
    id: str = Field(description="It lasts from job to job.", examples=["p2"])
    name: str = Field(description="What sets it apart now.", examples=["Catering, lunchtime"])
    share: float = Field(description="Its mean share of a visitor's time.", examples=[0.21])
    visitors: int = Field(description="How many have it as their main pattern.", examples=[640])
    reproducibility: float | None = Field(
        None, description="Its cosine between random halves of the visitors.", examples=[0.97]
    )
    places: dict[str, float] = Field(description="Each place's share of the pattern's time.")
    categories: dict[str, float]
    hours: list[float] = Field(description="Each hour's share, from midnight.")
    weekdays: list[float] = Field([], description="Each day's share of its visits, from Monday.")
    drift: PatternDrift | None = Field(description="How a named pattern departs from its prior.")


class Attribute(BaseModel):
    value: str | None = Field(description="Null when the source is unknown.", examples=["female"])
    source: Literal["stated", "predicted", "unknown"]
    probabilities: dict[str, float] | None = Field(
        description="Null when stated, or with no model.", examples=[{"female": 0.9, "male": 0.1}]
    )
    reason: str | None = Field(description="Why the value is unknown.")


class CustomerPredictions(BaseModel):
    customer_id: str = Field(examples=["C-1042"])
    visits: int = Field(examples=[4])
    pattern: str | None = Field(description="The main pattern.", examples=["Catering, lunchtime"])
    patterns: dict[str, float] = Field(description="Each pattern's share of their time.")
    attributes: dict[str, Attribute]


class Customer(CustomerPredictions):
    model_version: str = Field(description="The job whose model is served.")


class Deleted(BaseModel):
    customer_id: str
    deleted: Literal[True]


class Changes(BaseModel):
    items: list[CustomerPredictions | Deleted]
    next_cursor: str = Field(description="For the next page or, after the last, the next poll.")
    has_more: bool
    model_version: str | None


class BatchRequest(Strict):
    customer_ids: list[Name] = Field(max_length=MAX_BATCH, examples=[["C-1042", "C-7"]])


class Batch(BaseModel):
    items: list[Customer]
    missing: list[str]


class OptOut(Strict):
    """One of `device` and `login`."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"device": "00:00:5e:00:53:01"}]})

    device: Name | None = None
    login: Name | None = None

    @model_validator(mode="after")
    def _check_one_is_given(self) -> Self:
        if (self.device is None) == (self.login is None):
            raise ValueError("give a device or a login, and not both")
        return self


class CustomerRecord(BaseModel):
    customer_id: str
    listed: bool = Field(description="Whether they are in the people file now.")
    devices: int = Field(description="How many devices are linked to them.", examples=[1])


class CustomerExport(BaseModel):
    customer_id: str
    pseudonym: str
    devices: list[str] = Field(description="Pseudonyms. The addresses were never stored.")
    logins: list[str] = Field([], description="Pseudonyms too.")
    stated: dict[str, str | None]
    answer: Customer | None = Field(description="Null if there is none, or it is withheld.")
    stays: list[dict[str, Any]]
    sightings: list[dict[str, Any]] = Field(description="A sensitive place's sensor is null.")


class AuditEntry(BaseModel):
    id: str
    venue: str
    key_id: str
    action: str = Field(examples=["erase customer"])
    subject: str | None = Field(description="A pseudonym, an audience or a file.")
    created_at: dt.datetime
