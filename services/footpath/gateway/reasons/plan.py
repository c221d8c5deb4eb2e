"""The plan of an explanation: the published models score one customer and altered copies of them.

Nothing is kept. The request that starts the job reads its outputs, and then deletes it.
"""

import numpy as np
from pydantic import BaseModel

from footpath.gateway.analysis.scoring import APPLY, pin_table_and_models, scoring_spec
from footpath.gateway.jobs.stages import JobState, NewTask, Plan, Stage, Step
from footpath.gateway.predictions.published import model_spec, reading_results
from footpath.gateway.stays.state import load_table
from footpath.shared.schemas.reasons import WhatIfRequest
from footpath.shared.schemas.report import Figures

_USUAL_HOURS = 4


class ExplanationRequest(BaseModel):
    visitor: int


def _usual_hours(figures: Figures) -> list[int]:
    visits_so_far = np.cumsum([one.visits for one in figures.by_hour])
    evenly_spread = (np.arange(_USUAL_HOURS) + 0.5) / _USUAL_HOURS * visits_so_far[-1]
    return [figures.by_hour[n].hour for n in np.searchsorted(visits_so_far, evenly_spread)]


def _gather(state: JobState) -> Step:
    with reading_results(state.runtime, state.job.venue_id, "predictions") as published:
        connection, venue, figures = published.connection, published.venue, published.report.figures
        table, model = load_table(connection, venue.id), model_spec(connection, venue)
    spec = scoring_spec(state.runtime, venue, table, model, shards=1)
    visitor = ExplanationRequest(**state.job.request).visitor
    request = WhatIfRequest(visitor=visitor, usual_hours=_usual_hours(figures))
    gathering = NewTask("sessionizer.gather_what_ifs", 0, request)
    return Step([gathering], spec, pin_table_and_models(state, spec))


def _explain(_: JobState) -> Step:
    return Step([NewTask("attribute-classifier.explain")])


EXPLANATION = Plan(
    "explanation",
    [
        Stage("gather", _gather, ["sessionizer"]),
        APPLY,
        Stage("explain", _explain, ["attribute-classifier"]),
    ],
    keeps_spec=True,
)
