"""Why a customer got each prediction: what the API says, and what the tasks pass on for it."""

from typing import Literal

from pydantic import BaseModel, Field

from footpath.shared.schemas.api import Attribute
from footpath.shared.schemas.versioned import Versioned

type Kind = Literal["place", "category", "lengths", "hours", "weekdays"]


class Reason(BaseModel):
    text: str = Field(examples=["4 stays at Beauty 3, where 81% of customers are women"])
    kind: Kind
    place: str | None = Field(None, description="The place whose stays it names.")
    category: str | None = Field(None, description="The category whose stays it names.")
    stays: int = Field(description="How many stays it concerns.", examples=[4])
    effect: float = Field(
        description="What it adds to the probability of the likeliest value. Below 0, it counts "
        "against that value.",
        examples=[0.21],
    )


class ExplainedAttribute(Attribute):
    summary: str = Field(examples=["Predicted to be female, with a chance of 90%."])
    reasons: list[Reason] = Field(description="What moved the probability most, strongest first.")


class CustomerReasons(BaseModel):
    customer_id: str = Field(examples=["C-1042"])
    attributes: dict[str, ExplainedAttribute]
    model_version: str


class WhatIfRequest(Versioned):
    visitor: int
    # Some hours at which the venue's visits start, each standing for as many visits.
    usual_hours: list[int]


class Factor(BaseModel):
    """Something about a customer's stays, and the altered copies of them that lack it."""

    kind: Kind
    # The position of the place or category; the hour or weekday (from Monday) of most of their
    # visits, if there is one; or their stays' typical length as a percentage of the usual.
    number: int | None
    stays: int
    # The copies' rows among the job's visitors. Row 0 is the customer as they are.
    rows: list[int]


class WhatIfOutput(Versioned):
    visits: int
    factors: list[Factor]


class Explanation(Attribute):
    # For each factor, what it adds to the probability of the likeliest value. Empty with no model.
    effects: list[float]


class ExplanationOutput(Versioned):
    attributes: dict[str, Explanation]
