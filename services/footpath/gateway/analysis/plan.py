"""The plan of an analysis: fit models to the stays table, score every customer, and publish."""

import sqlalchemy as sa

from footpath.gateway.analysis.publish import publish
from footpath.gateway.analysis.scoring import APPLY, SCORE, count_shards, on_each_shard, pin_table
from footpath.gateway.analysis.waiting import wait_for_stays, wait_for_turn
from footpath.gateway.figures.overview import overview
from footpath.gateway.jobs.stages import JobState, NewTask, Plan, Stage, Step
from footpath.gateway.people.people_file import attribute_name
from footpath.gateway.people.records import attributes_in_use, stored_attributes
from footpath.gateway.predictions.analyses import AnalysisRequest
from footpath.gateway.predictions.published import Published
from footpath.gateway.sightings.tables import uploads
from footpath.gateway.stays.history import history_of
from footpath.gateway.stays.query import StayReader
from footpath.gateway.venues.records import hidden_names, settings_of
from footpath.shared.errors import InputError
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.footfall import Period
from footpath.shared.schemas.tasks import AnalysisSpec, ReportRequest
from footpath.shared.storage.database import Row


def _gather(state: JobState) -> Step:
    """Fix what the job works on, once the stays table has caught up, and have it read."""
    runtime, request = state.runtime, AnalysisRequest(**state.job.request)
    venue, table = wait_for_stays(state, request.needs_input)
    if venue.problem:
        raise InputError(venue.problem)
    # Once every upload is withdrawn, empty results must replace the old ones.
    counting = sa.select(uploads.c.id).filter_by(venue_id=venue.id, status="ingested")
    if not venue.result_job_id and not runtime.database.first(counting):
        raise InputError("The venue has no sightings yet. Upload some first.")
    settings = hidden_names(runtime, venue).strip_settings(settings_of(venue))
    stored = stored_attributes(runtime, table.inputs.people_key)
    if table.inputs.people_key and not request.privacy_rerun:
        _check_attributes_are_stored(settings.attributes or [], stored)
    people = (venue.people or {}).get("customers", 0)
    spec = AnalysisSpec(
        settings=settings,
        places=table.inputs.places.countable,
        table=table,
        shards=count_shards(
            runtime, table, people + min(table.rows("stays"), table.rows("device_days"))
        ),
        attributes=attributes_in_use(stored, settings.attributes),
        model_job_id=state.job.id,
        previous_job_id=venue.result_job_id,
        compare=request.compare,
        chosen_edges={attribute_name(name): edges for name, edges in settings.bands.items()},
        earlier_edges=_published_edges(runtime, venue),
    )
    return Step(on_each_shard(spec, "sessionizer.gather"), spec, pin_table(state, table))


def _published_edges(runtime: Runtime, venue: Row) -> dict[str, list[float]]:
    """Return where each attribute's bands start in the results that are served now."""
    if not venue.result_job_id:
        return {}
    with runtime.database.snapshot() as connection:
        attributes = Published(connection, runtime, venue).report.attributes
    return {name: list(one.bands.values()) for name, one in attributes.items() if one.bands}


def _check_attributes_are_stored(chosen: list[str], stored: list[str]) -> None:
    if missing := [name for name in map(attribute_name, chosen) if name not in stored]:
        raise InputError(
            f"The setting 'attributes' names {missing[0]!r}, which was not stored from the people "
            "file. Send that file again."
        )


def _fit(_: JobState) -> Step:
    names = ("sessionizer.counts", "tensor-factorization.fit", "path-gender.fit")
    return Step([NewTask(name) for name in names])


def _train(_: JobState) -> Step:
    return Step([NewTask("attribute-classifier.train")])


def _report(state: JobState) -> Step | None:
    if state.spec.compare:
        return None
    people = state.venue.people
    with state.runtime.database.snapshot() as connection:
        reader = StayReader(state.runtime, connection, state.job.venue_id, state.spec.table)
    request = ReportRequest(
        venue=state.venue.name,
        people_notes=people and people["notes"],
        figures=overview(history_of(reader), Period()),
    )
    return Step([NewTask("attribute-classifier.report", arguments=request)])


def _discard_results(state: JobState, _: str) -> Step:
    return Step(after=lambda: state.store.delete_folder(state.files.results))


ANALYSIS = Plan(
    "analysis",
    [
        Stage("wait for stays", wait_for_turn),
        Stage("gather", _gather, ["sessionizer"]),
        Stage("fit", _fit, ["sessionizer", "tensor-factorization", "path-gender"]),
        APPLY,
        Stage("train", _train, ["attribute-classifier"]),
        SCORE,
        Stage("report", _report, ["attribute-classifier"]),
        Stage("publish", publish),
    ],
    keeps_spec=True,
    on_failure=_discard_results,
)
