import polars as pl
from celery import shared_task

from footpath.sessionizer.figures import tally_figures
from footpath.sessionizer.fresh import with_history
from footpath.sessionizer.visitors import find_sessions, for_later_stages
from footpath.shared.domain.sightings import in_shard, read_sightings, read_stays, write_stays
from footpath.shared.domain.stays import PUBLISHED_STAYS
from footpath.shared.storage.tables import parts
from footpath.shared.tasks.work import LeasedTask, Output, Work


def _sightings(work: Work, wanted: pl.Expr) -> pl.DataFrame:
    mine = in_shard(work.shard, work.spec.shards) & wanted
    return read_sightings(
        work.runtime, work.job.venue_id, mine, parts.c.number <= work.spec.last_part
    )


def _strays(work: Work) -> pl.DataFrame:
    """This shard's devices whose customer is at home in another."""
    people = work.store.scan([work.spec.people_key]).select("device", "home")
    mine = in_shard(work.shard, work.spec.shards)
    return people.filter(mine, pl.col("home") != work.shard).collect()


@shared_task(base=LeasedTask, name="sessionizer.route")
def route(work: Work) -> Output:
    """Set aside the sightings that other shards need to make one visitor of a customer."""
    strays = _strays(work)
    moved = _sightings(work, pl.col("device").is_in(strays["device"].implode()))
    work.write("moved", work.shard, moved.join(strays, "device").sort("home"))
    return {}


@shared_task(base=LeasedTask, name="sessionizer.find_stays")
def find_stays(work: Work) -> Output:
    spec = work.spec
    at_home = pl.col("home") == work.shard
    sightings = _sightings(work, pl.lit(True))
    if spec.routed:
        moved = work.store.scan(work.shard_keys("moved"))
        staying = sightings.filter(~pl.col("device").is_in(_strays(work)["device"].implode()))
        sightings = pl.concat([staying, moved.filter(at_home).drop("home").collect()])
    people = work.store.scan([spec.people_key]).filter(at_home).drop("home", "since").collect()
    sessions = find_sessions(sightings, people, spec)
    visitors, stays = for_later_stages(
        sessions.visitors, sessions.stays, spec.all_places, spec.settings
    )
    work.write("visitors", work.shard, visitors)
    work.write("stays", work.shard, stays)
    work.store.put_frame(work.files.result("ignored", work.shard), sessions.ignored.to_frame())
    work.write("figures", work.shard, tally_figures(stays, sessions.heard, spec))
    seen, predicted = pl.col("visits") > 0, pl.col("customer_id").is_not_null()
    totals = visitors.select(
        visitors=seen.sum(),
        visits=pl.sum("visits"),
        customers=predicted.sum(),
        customers_not_seen=(predicted & ~seen).sum(),
        visitors_not_enrolled=(~predicted).sum(),
    )
    counts = {**sessions.counts, **totals.row(0, named=True), "stays": stays.height}
    return {"counts": counts, "part": _published(work, visitors, stays)}


def _published(work: Work, visitors: pl.DataFrame, stays: pl.DataFrame) -> Output | None:
    if stays.is_empty():
        return None
    owners = visitors.select("visitor", "customer_id", "fingerprint")[stays["row"]]
    frame = stays.hstack(owners).select(PUBLISHED_STAYS.names()).cast(PUBLISHED_STAYS)
    return write_stays(work.store, work.job.venue_id, frame, work.job.id).model_dump()


def _stays_as_strangers(work: Work, people: pl.DataFrame) -> pl.DataFrame:
    """The published stays of these people's devices from before they were enrolled."""
    stays = PUBLISHED_STAYS.to_frame()
    if people.height:
        theirs = pl.col("visitor").is_in(people["device"].implode())
        with work.runtime.database.snapshot() as connection:
            stays = read_stays(work.store, connection, work.job.venue_id, theirs)
    return stays.rename({"visitor": "device"}).join(people.select("device", "visitor"), "device")


@shared_task(base=LeasedTask, name="sessionizer.refresh")
def refresh(work: Work) -> Output:
    spec, (first, last) = work.spec, work.spec.window_us
    concerned = work.store.read([spec.people_key], lambda rows: rows.filter(home=work.shard))
    sightings = read_sightings(
        work.runtime,
        work.job.venue_id,
        pl.col("device").is_in(concerned["device"].implode())
        & pl.col("time_us").is_between(first, last),
        parts.c.number.between(spec.first_part, spec.last_part),
        parts.c.last_time_us >= first,
        parts.c.first_time_us <= last,
    )
    people = concerned.filter("enrolled").drop("home", "history", "enrolled", "changed")
    sessions = find_sessions(sightings, people, spec)
    histories = concerned.drop_nulls("history").unique("visitor").select("visitor", "history")
    adopted = _stays_as_strangers(work, concerned.filter("changed"))
    stays = with_history(sessions, histories, adopted, spec.settings)
    visitors, stays = for_later_stages(sessions.visitors, stays, spec.all_places, spec.settings)
    work.write("visitors", work.shard, visitors)
    work.write("stays", work.shard, stays)
    return {}
