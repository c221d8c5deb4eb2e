"""The plan of an analysis: stays, then patterns and paths, then attributes, then publication."""

import math

import polars as pl
import sqlalchemy as sa

from footpath.gateway.analysis.publish import publish
from footpath.gateway.jobs.queue import (
    FIRST_STEP,
    IS_OWED,
    NewTask,
    active_analyses,
    uploads_being_read,
)
from footpath.gateway.jobs.stages import DONE, Next, NotYet, Plan, State
from footpath.gateway.people.people_file import attribute_name
from footpath.gateway.people.records import attributes_in_use, people_of
from footpath.gateway.sightings.purges import scrub
from footpath.gateway.sightings.pushes import flush_pushes
from footpath.gateway.sightings.retention import expire
from footpath.gateway.upkeep.sweep import sweep_venue
from footpath.gateway.venues.hidden_names import HiddenNames
from footpath.gateway.venues.records import places_of, settings_of, stored_sightings
from footpath.shared.domain.places import MAX_SENSORS, Places
from footpath.shared.domain.sightings import check_readable, in_shard, read_sightings, shard_of
from footpath.shared.domain.stays import STATED, attribute_names
from footpath.shared.errors import InputError, TooLargeError
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.settings import VenueSettings
from footpath.shared.schemas.tasks import AnalysisSpec, IngestSummary
from footpath.shared.storage.database import Database, Row, new_id
from footpath.shared.storage.tables import jobs, uploads, venues

# A visitor takes as much memory as this many sightings.
_VISITOR_WEIGHT = 10
_RANGES = 256


def _start(state: State) -> Next:
    runtime, job = state.runtime, state.job
    _wait_for_turn(runtime.database, job)
    _check_refusals(runtime.database, job)
    flush_pushes(runtime, job.venue_id)
    expire(runtime, state.venue)
    with runtime.database.snapshot() as connection:
        venue = connection.execute(venues.select().where(venues.c.id == job.venue_id)).one()
        taken = (uploads.c.venue_id == venue.id, uploads.c.status == "ingested")
        found = connection.execute(uploads.select().where(*taken).order_by(uploads.c.id)).all()
        rows = connection.execute(stored_sightings(venue.id)).scalar_one()
    # An erasure that the snapshot saw may have been recorded, and not yet carried out.
    scrub(runtime, venue.id)
    # Once every upload is withdrawn, empty results must replace the old ones.
    if not found and not venue.result_job_id:
        raise InputError("The venue has no sightings yet. Upload some first.")
    summary = IngestSummary.total(IngestSummary(**u.summary).of_file(u.filename) for u in found)
    places = _places(places_of(runtime, venue), summary.sensors)
    settings = HiddenNames(places).strip_settings(settings_of(venue))
    check_readable(summary, settings)

    people = people_of(runtime, venue).collect()
    if not job.request.get("owed"):
        _check_attributes_are_stored(people, settings)
    unused = set(attribute_names(people)) - attributes_in_use(people, settings.attributes)
    people = people.drop(STATED + name for name in unused)
    shards = _count_shards(runtime, venue, rows, people.height)
    people = _with_homes(people, shards)
    away = people.drop_nulls("device")
    spec = AnalysisSpec(
        settings=settings,
        places=places.visible,
        hidden_sensors=[place.sensors for place in places.items if place.sensitive],
        people_key=f"{state.files.work}/people-{new_id()}",
        last_part=venue.last_part,
        shards=shards,
        routed=bool((shard_of(away["device"].to_numpy(), shards) != away["home"].to_numpy()).any()),
        ingested=summary,
        previous_job_id=venue.result_job_id,
        model_job_id=job.id,
        compare=job.request["compare"],
    )
    runtime.store.put_frame(spec.people_key, people)
    state.spec = spec
    following = (
        Next("stays", state.on_each_shard("sessionizer.route")) if spec.routed else _stays(state)
    )
    following.values = {"spec": spec.model_dump()}
    following.commit = lambda connection, now: _check_unchanged(connection, job, venue, now)
    return following


def _count_shards(runtime: Runtime, venue: Row, sightings: int, people: int) -> int:
    """Enough that none has too many sightings, or too many visitors."""
    limit = runtime.settings.shard_sightings
    if sightings * _VISITOR_WEIGHT > limit:
        # Pseudonyms are spread evenly, so a narrow range of them tells how many there are.
        some = read_sightings(runtime, venue.id, in_shard(0, _RANGES))["device"]
        people = max(people, min(some.n_unique() * _RANGES, sightings))
    return max(math.ceil(max(sightings, people * _VISITOR_WEIGHT) / limit), 1)


def _rivals(job: Row) -> sa.Select:
    """The venue's analyses run one at a time and in order, so none overwrites a newer one."""
    ahead = (jobs.c.id < job.id) | (jobs.c.status == "running")
    return active_analyses(job.venue_id).where(jobs.c.id != job.id, ahead)


def _check_unchanged(connection: sa.Connection, job: Row, read: Row, now: Row) -> None:
    is_stale = now.places_key != read.places_key or now.findings_withheld_to > read.last_part
    if is_stale or connection.execute(_rivals(job)).first():
        raise NotYet


def _wait_for_turn(database: Database, job: Row) -> None:
    reading = {upload.id for upload in database.all(uploads_being_read(job.venue_id))}
    if reading & set(job.request["waits_for"]) or database.first(_rivals(job)):
        raise NotYet


def _check_refusals(database: Database, job: Row) -> None:
    """An upload that was refused fails the next job, since its sender got a 202.

    A job that is owed must not be held up, so it leaves that to the one after.
    """
    if job.request.get("owed"):
        return
    last_job_at = sa.select(sa.func.coalesce(sa.func.max(jobs.c.created_at), 0)).where(
        jobs.c.venue_id == job.venue_id, jobs.c.kind == "analysis", jobs.c.id < job.id, ~IS_OWED
    )
    recent = uploads.select().where(
        uploads.c.venue_id == job.venue_id,
        uploads.c.created_at.between(last_job_at.scalar_subquery(), job.created_at),
    )
    latest = {upload.filename: upload for upload in database.all(recent.order_by(uploads.c.id))}
    for upload in latest.values():
        if upload.status == "refused":
            raise InputError(upload.error)


def _places(listed: Places | None, sensors: list[str]) -> Places:
    if listed is None and len(sensors) > MAX_SENSORS:
        raise TooLargeError(f"The uploads name over {MAX_SENSORS:,} sensors, the limit.")
    if listed and sensors and (listed.locate(sensors) < 0).all():
        example = "".join(f", which has ones like {one!r}" for one in listed.visible.sensors[:1])
        raise InputError(
            f"No sensor in the sightings (such as {sensors[0]!r}) is in the places file{example}."
        )
    return listed or Places.one_for_each(sensors)


def _check_attributes_are_stored(people: pl.DataFrame, settings: VenueSettings) -> None:
    wanted, stored = map(attribute_name, settings.attributes or ()), attribute_names(people)
    if people.height and (missing := [name for name in wanted if name not in stored]):
        raise InputError(
            f"The setting 'attributes' names {missing[0]!r}, which was not stored from the people "
            "file. Send that file again."
        )


def _with_homes(people: pl.DataFrame, shards: int) -> pl.DataFrame:
    """Add each customer's `home`: the shard of their first device."""
    anchor = people.select(pl.col("device").min().over("visitor").fill_null(pl.col("visitor")))
    return people.with_columns(home=shard_of(anchor.to_series().to_numpy(), shards))


def _stays(state: State) -> Next:
    return Next("habits", state.on_each_shard("sessionizer.find_stays"))


def _habits(_: State) -> Next:
    return Next("apply", [NewTask("tensor-factorization.fit"), NewTask("path-gender.fit")])


def _apply(state: State) -> Next:
    return Next("train", state.on_each_shard("tensor-factorization.apply", "path-gender.apply"))


def _train(_: State) -> Next:
    return Next("score", [NewTask("attribute-classifier.train")])


def _score(state: State) -> Next:
    if state.spec.compare:
        found = state.outputs("attribute-classifier.train")[0]
        return Next(
            DONE, values=found, after=lambda: sweep_venue(state.runtime, state.job.venue_id)
        )
    return Next("publish", state.on_each_shard("attribute-classifier.score"))


PLAN: Plan = {
    FIRST_STEP: _start,
    "stays": _stays,
    "habits": _habits,
    "apply": _apply,
    "train": _train,
    "score": _score,
    "publish": publish,
}
