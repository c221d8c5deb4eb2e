import polars as pl
from celery import shared_task

from footpath.sessionizer.visitors import find_sessions, for_later_stages
from footpath.shared.layout import new_key
from footpath.shared.messages import Part
from footpath.shared.sightings import in_shard, scan_sightings
from footpath.shared.stays import PUBLISHED_STAYS
from footpath.shared.work import LeasedTask, Output, Work


def _own_sightings(work: Work) -> pl.LazyFrame:
    stored = scan_sightings(work.runtime, work.job.venue_id, work.spec.last_part)
    return stored.filter(in_shard(work.shard, work.spec.shards)).drop("upload")


def _strays(work: Work) -> pl.DataFrame:
    """This shard's devices whose customer is at home in another."""
    people = work.store.scan([work.spec.people_key]).select("device", "home")
    mine = in_shard(work.shard, work.spec.shards)
    return people.filter(mine, pl.col("home") != work.shard).collect()


@shared_task(base=LeasedTask, name="sessionizer.route")
def route(work: Work) -> Output:
    """Set aside the sightings that other shards need to make one visitor of a customer."""
    moved = _own_sightings(work).join(_strays(work).lazy(), "device").sort("home")
    work.write("moved", work.shard, moved.collect())
    return {}


@shared_task(base=LeasedTask, name="sessionizer.find_stays")
def find_stays(work: Work) -> Output:
    spec = work.spec
    at_home = pl.col("home") == work.shard
    sightings = _own_sightings(work)
    if spec.routed:
        moved = work.store.scan([work.files.shard("moved", shard) for shard in range(spec.shards)])
        staying = sightings.filter(~pl.col("device").is_in(_strays(work)["device"].implode()))
        sightings = pl.concat([staying, moved.filter(at_home).drop("home")])
    people = work.store.scan([spec.people_key]).filter(at_home).drop("home").collect()
    sessions = find_sessions(sightings.collect(), people, spec.places, spec.settings)
    visitors, stays = for_later_stages(
        sessions.visitors, sessions.stays, spec.places, spec.settings
    )
    work.write("visitors", work.shard, visitors)
    work.write("stays", work.shard, stays)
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
    key = new_key(work.job.venue_id, "stays")
    work.store.put_frame(key, frame)
    first, last = frame.select(pl.min("start_us"), pl.max("end_us")).row(0)
    return Part(key=key, rows=frame.height, first_time_us=first, last_time_us=last).model_dump()
