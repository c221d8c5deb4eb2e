"""The plan of a rescoring: between jobs, the published models score those whose data changed."""

import sqlalchemy as sa

from footpath.gateway.analysis.scoring import (
    APPLY,
    SCORE,
    count_shards,
    forget_changes,
    may_be_served,
    pin_table_and_models,
    read_predictions,
    scoring_spec,
)
from footpath.gateway.jobs.isolation import isolated
from footpath.gateway.jobs.queue import UpdateRequest, active_jobs, add_job, may_start_update
from footpath.gateway.jobs.stages import JobState, NewTask, Plan, Stage, Step
from footpath.gateway.predictions.published import model_spec
from footpath.gateway.predictions.records import keep_only, remove_customers, save_predictions
from footpath.gateway.stays.state import load_table
from footpath.gateway.stays.tables import stay_changes
from footpath.gateway.venues.records import changing_venue, read_venue, settings_of, update_venue
from footpath.gateway.venues.tables import venues
from footpath.shared.domain.pseudonyms import as_text
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.tasks import ChangedVisitors
from footpath.shared.storage.database import Row
from footpath.shared.storage.tables import jobs, tasks


def _gather(state: JobState) -> Step:
    runtime = state.runtime
    with runtime.database.snapshot() as connection:
        venue = read_venue(connection, state.job.venue_id)
        table, model = load_table(connection, venue.id), model_spec(connection, venue)
        changes = connection.execute(stay_changes.select().filter_by(venue_id=venue.id)).all()
    changes = [change for change in changes if change.number > venue.scored_input]
    changed = ChangedVisitors(
        everyone=venue.rescore_all_input > venue.scored_input,
        stale_keys=[change.key for change in changes],
        scored_input=venue.scored_input,
    )
    people = venue.people or {}
    visitors = table.rows("device_days") if changed.everyone else sum(one.rows for one in changes)
    if changed.everyone or people.get("last_input", 0) > venue.scored_input:
        visitors += people.get("customers", 0)
    spec = scoring_spec(runtime, venue, table, model, count_shards(runtime, table, visitors))
    gathering = [NewTask("sessionizer.gather_changed", n, changed) for n in range(spec.shards)]
    return Step(gathering, spec, pin_table_and_models(state, spec))


def _save(state: JobState) -> Step:
    runtime, number, predictions = (
        state.runtime,
        state.spec.table.inputs.number,
        read_predictions(state),
    )
    arguments = sa.select(tasks.c.arguments).filter_by(
        job_id=state.job.id, name="sessionizer.gather_changed"
    )
    is_everyone = ChangedVisitors(**runtime.database.all(arguments)[0].arguments).everyone
    changed, scored_changes = state.store.read(state.shard_keys("changed")), []

    def commit(connection: sa.Connection, venue: Row) -> None:
        served = may_be_served(runtime, connection, venue, predictions)
        if is_everyone:
            keep_only(connection, venue.id, served["customer_id"])
        elif settings_of(venue).consent == "everyone":
            # Someone unlisted is served, under their pseudonym, only while they have stays.
            without_stays = changed.join(served, "visitor", "anti")["visitor"]
            remove_customers(connection, venue.id, as_text(without_stays).to_list())
        save_predictions(connection, venue.id, served)
        connection.execute(update_venue(venue.id).values(scored_input=number))
        # A running analysis may publish an older state, after which these changes count again.
        if not connection.scalar(active_jobs(venue.id, "analysis").filter_by(status="running")):
            scored_changes.extend(forget_changes(connection, venue.id, number))

    return Step(commit=commit, after=lambda: state.store.delete(scored_changes))


RESCORING = Plan(
    "rescoring", [Stage("gather", _gather, ["sessionizer"]), APPLY, SCORE, Stage("save", _save)]
)

_IS_BEHIND = venues.c.result_job_id.is_not(None) & (venues.c.stays_input > venues.c.scored_input)
_DUE = venues.select().where(_IS_BEHIND, ~active_jobs(venues.c.id, RESCORING.kind).exists())


def start_rescorings(runtime: Runtime) -> None:
    with runtime.database.snapshot() as connection:
        due = [
            venue.id for venue in connection.execute(_DUE).all() if _needs_one(connection, venue)
        ]
    for venue_id in due:
        with (
            isolated("start a rescoring", venue_id),
            changing_venue(runtime.database, venue_id) as (connection, venue),
        ):
            if venue.stays_input > venue.scored_input and _needs_one(connection, venue):
                add_job(
                    connection, venue_id, RESCORING.kind, UpdateRequest(last_input=venue.last_input)
                )


def _needs_one(connection: sa.Connection, venue: Row) -> bool:
    """Return False if an analysis is about to score everyone on the same stays."""
    fixed_input = jobs.c.spec[("table", "inputs", "number")].as_integer()
    covering = active_jobs(venue.id, "analysis").where(
        jobs.c.request["compare"].as_boolean().is_not(True),
        sa.func.coalesce(fixed_input, venue.stays_input) >= venue.stays_input,
    )
    return not connection.scalar(covering) and may_start_update(connection, venue, RESCORING.kind)
