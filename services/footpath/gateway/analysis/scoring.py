"""What an analysis and a rescoring share: applying models to shards, and storing predictions."""

import math
from collections.abc import Callable

import polars as pl
import sqlalchemy as sa

from footpath.gateway.jobs.stages import JobState, NewTask, NotYet, Stage, Step
from footpath.gateway.people.records import attributes_in_use, stored_attributes
from footpath.gateway.sightings.purges import erased_people
from footpath.gateway.stays.state import objects_of
from footpath.gateway.stays.tables import stay_changes
from footpath.gateway.venues.pins import pin
from footpath.gateway.venues.records import settings_of
from footpath.shared.domain.people import IS_LISTED, read_people
from footpath.shared.domain.predictions import PREDICTIONS
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.stay_table import StayTable
from footpath.shared.schemas.tasks import AnalysisSpec, GatherOutput, ModelSpec
from footpath.shared.storage.database import Row

# A visitor takes as much memory as this many sightings.
_VISITOR_WEIGHT = 10


def count_shards(runtime: Runtime, table: StayTable, visitors: int) -> int:
    """Return enough shards that none has too many visitors, or too many of their stays."""
    stays = table.rows("stays") * min(visitors / max(table.rows("device_days"), 1), 1)
    return max(
        math.ceil(max(visitors * _VISITOR_WEIGHT, stays) / runtime.settings.shard_sightings), 1
    )


def on_each_shard(spec: AnalysisSpec, *names: str) -> list[NewTask]:
    return [NewTask(name, shard) for name in names for shard in range(spec.shards)]


def pin_table(state: JobState, table: StayTable) -> Callable[[sa.Connection, Row], None]:
    """Return a commit that keeps this state of the table for the job, if it is still current."""

    def commit(connection: sa.Connection, venue: Row) -> None:
        if venue.stays_input != table.inputs.number:
            raise NotYet
        pin(connection, venue.id, state.job.id, objects_of(table))

    return commit


def scoring_spec(
    runtime: Runtime, venue: Row, table: StayTable, model: ModelSpec, shards: int
) -> AnalysisSpec:
    """Return the spec of a job that applies the published models."""
    settings = settings_of(venue)
    return AnalysisSpec(
        settings=model.settings.model_copy(update={"consent": settings.consent}),
        places=model.places,
        table=table,
        shards=shards,
        attributes=attributes_in_use(
            stored_attributes(runtime, table.inputs.people_key), settings.attributes
        ),
        model_job_id=venue.result_job_id,
    )


def pin_table_and_models(
    state: JobState, spec: AnalysisSpec
) -> Callable[[sa.Connection, Row], None]:
    """Return a commit that keeps the spec's table, if it and the models are still current."""
    keep_table = pin_table(state, spec.table)

    def commit(connection: sa.Connection, venue: Row) -> None:
        if venue.result_job_id != spec.model_job_id:
            raise NotYet
        keep_table(connection, venue)

    return commit


def _concerns_nobody(state: JobState) -> bool:
    changed = state.outputs("sessionizer.gather_changed", GatherOutput)
    return bool(changed) and not any(output.customers for output in changed)


def _apply(state: JobState) -> Step | None:
    if _concerns_nobody(state):
        return None
    return Step(on_each_shard(state.spec, "tensor-factorization.apply", "path-gender.apply"))


def _score(state: JobState) -> Step | None:
    if state.spec.compare or _concerns_nobody(state):
        return None
    return Step(on_each_shard(state.spec, "attribute-classifier.score"))


APPLY = Stage("apply", _apply, ["tensor-factorization", "path-gender"])
SCORE = Stage("score", _score, ["attribute-classifier"])


def read_predictions(state: JobState) -> pl.DataFrame:
    keys = [] if _concerns_nobody(state) else state.shard_keys("predictions")
    return state.store.read(keys, schema=PREDICTIONS).sort("customer_id")


def may_be_served(
    runtime: Runtime, connection: sa.Connection, venue: Row, predictions: pl.DataFrame
) -> pl.DataFrame:
    """Drop those who were erased or unlisted while the job ran, or whom consent now excludes."""
    visitor = pl.col("visitor")
    is_concerned = pl.any_horizontal(
        pl.col("visitor", "device").is_in(predictions["visitor"].implode())
    )
    listed = read_people(runtime.store, venue.people_key, IS_LISTED & is_concerned)
    allowed = pl.col("enrolled") & visitor.is_in(listed["visitor"].implode())
    if settings_of(venue).consent == "everyone":
        allowed |= ~pl.col("enrolled") & ~visitor.is_in(listed["device"].implode())
    return predictions.filter(
        allowed, ~visitor.is_in(erased_people(connection, venue.id).implode())
    )


def forget_changes(connection: sa.Connection, venue_id: str, up_to_input: int) -> list[str]:
    """Drop the lists of changed visitors who have now been scored, and return their keys."""
    scored = (
        stay_changes.delete()
        .filter_by(venue_id=venue_id)
        .where(stay_changes.c.number <= up_to_input)
    )
    return list(connection.scalars(scored.returning(stay_changes.c.key)))
