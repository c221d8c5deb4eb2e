"""What the HTTP API takes and gives about audiences."""

import datetime as dt

from pydantic import BaseModel, Field

from footpath.shared.schemas.settings import Name, Strict


class Condition(Strict):
    values: list[Name] = Field(
        min_length=1, max_length=50, description="Any of these.", examples=[["female"]]
    )
    min_probability: float = Field(
        0.5, ge=0, le=1, description="A stated value counts as 1.", examples=[0.8]
    )


class AudienceRule(Strict):
    """A member meets every part that is given."""

    attributes: dict[Name, Condition] = Field({}, max_length=20)
    patterns: list[Name] = Field(
        [],
        max_length=60,
        description="Their main pattern is one of these. A name is saved as its id.",
    )
    categories: list[Name] = Field(
        [],
        max_length=500,
        description="Seen in any of these, or of `places`.",
        examples=[["Clothing"]],
    )
    places: list[Name] = Field([], max_length=2000)
    within_days: int | None = Field(
        None, ge=1, le=36_500, description="Seen that recently.", examples=[30]
    )
    control_share: float = Field(
        0, ge=0, le=0.5, description="The share held out of exports.", examples=[0.1]
    )


class AudienceSize(BaseModel):
    size: int = Field(description="Members in the export.", examples=[1200])
    expected_right: int = Field(
        description="Of those, how many should truly have the attributes.", examples=[1090]
    )
    control_size: int = Field(description="Members held out.", examples=[130])


class SavedAudience(BaseModel):
    name: str = Field(examples=["spring-fashion"])
    rule: AudienceRule


class Audience(SavedAudience, AudienceSize):
    notes: list[str] = Field([], description="What of its rule no longer matches anything.")


class Group(BaseModel):
    size: int
    returned: int | None = Field(description="Null for a group under 11 people.")
    rate: float | None


class Uplift(BaseModel):
    since: dt.date
    contacted: Group
    control: Group
    difference: float | None = Field(
        description="Between the two rates of return.", examples=[0.06]
    )
    interval: tuple[float, float] | None = Field(description="95%, by Newcombe's method.")
    verdict: str = Field(examples=["Those contacted came back more often."])
