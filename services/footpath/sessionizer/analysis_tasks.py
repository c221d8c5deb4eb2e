"""The tasks that read the stays table for a job: gathering visitors, and adding up its counts."""

import polars as pl
from celery import shared_task

from footpath.sessionizer.counts import add_counts, count_shard
from footpath.sessionizer.vacancies import find_vacancies
from footpath.sessionizer.visitors import positions_in_model, prepare_visitors
from footpath.sessionizer.what_ifs import Usual, with_altered_copies
from footpath.shared.domain.people import IS_LISTED, read_people
from footpath.shared.domain.shards import Shard
from footpath.shared.domain.stay_table import SCHEMAS, Section
from footpath.shared.domain.stays import STATED
from footpath.shared.errors import NotFoundError
from footpath.shared.schemas.reasons import Factor, WhatIfOutput, WhatIfRequest
from footpath.shared.schemas.tasks import ChangedVisitors, CountsOutput, GatherOutput
from footpath.shared.tasks.stored_models import load_attribute_models
from footpath.shared.tasks.work import LeasedTask, Work


def _read_table(work: Work, section: Section, wanted: pl.Expr) -> pl.DataFrame:
    keys = work.spec.table.keys(section)
    return work.store.read(keys, lambda rows: rows.filter(wanted), SCHEMAS[section])


def _read_visitors(
    work: Work, wanted: pl.Expr, attributes: list[str]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the frames `visitors` and `stays` for the wanted visitors."""
    spec = work.spec
    people = read_people(work.store, spec.table.inputs.people_key, IS_LISTED & wanted)
    stated = [STATED + name for name in attributes]
    people = people.with_columns(
        pl.lit(None, pl.String).alias(n) for n in stated if n not in people
    )
    customers = people.select("visitor", "customer_id", *stated).unique("visitor")
    positions = positions_in_model(spec.table.inputs.places, spec.places)
    return prepare_visitors(_read_table(work, "stays", wanted), customers, positions, spec.settings)


def _write_visitors(work: Work, visitors: pl.DataFrame, stays: pl.DataFrame) -> None:
    work.write("visitors", visitors)
    work.write("stays", stays)


def _served_attributes(work: Work) -> list[str]:
    modelled = load_attribute_models(work.store, work.models)[0]
    return list(dict.fromkeys([*modelled, *work.spec.attributes]))


@shared_task(base=LeasedTask, name="sessionizer.gather")
def gather(work: Work) -> GatherOutput:
    """Gather one shard of all the visitors, for an analysis."""
    is_ours = Shard(number=work.shard, of=work.spec.shards).has("visitor")
    visitors, stays = _read_visitors(work, is_ours, work.spec.attributes)
    _write_visitors(work, visitors, stays)
    own = count_shard(visitors, stays, _read_table(work, "device_days", is_ours))
    return GatherOutput(customers=own.customers, counts=own)


@shared_task(base=LeasedTask, name="sessionizer.gather_changed")
def gather_changed(work: Work) -> GatherOutput:
    """Gather one shard of the visitors whom a rescoring concerns, and list them as `changed`."""
    spec, change = work.spec, ChangedVisitors(**work.arguments)
    wanted = Shard(number=work.shard, of=spec.shards).has("visitor")
    changed = pl.Series("visitor", [], pl.UInt64)
    if not change.everyone:
        people_key = spec.table.inputs.people_key
        is_restated = wanted & IS_LISTED & (pl.col("since") > change.scored_input)
        changed = read_people(work.store, people_key, is_restated)["visitor"]
        if change.stale_keys:
            stale = work.store.read(change.stale_keys, lambda rows: rows.filter(wanted))
            changed = pl.concat([changed, stale["visitor"]]).unique()
        wanted = pl.col("visitor").is_in(changed.implode())
    work.write("changed", changed.to_frame())
    visitors, stays = _read_visitors(work, wanted, _served_attributes(work))
    _write_visitors(work, visitors, stays)
    return GatherOutput(customers=visitors["customer_id"].count())


@shared_task(base=LeasedTask, name="sessionizer.gather_what_ifs")
def gather_what_ifs(work: Work) -> WhatIfOutput:
    """Gather one customer, and altered copies of them, for an explanation."""
    request = WhatIfRequest(**work.arguments)
    is_them = pl.col("visitor") == pl.lit(request.visitor, pl.UInt64)
    customer, stays = _read_visitors(work, is_them, _served_attributes(work))
    if not customer["customer_id"].count():
        raise NotFoundError("There is no such customer in the results.")
    visitors, arrays = customer, load_attribute_models(work.store, work.models)[1]
    factors: list[Factor] = []
    if arrays and stays.height:
        usual = Usual(arrays["space"]["usual_dwell"][0], request.usual_hours)
        visitors, stays, factors = with_altered_copies(customer, stays, usual, work.spec)
    _write_visitors(work, visitors, stays)
    return WhatIfOutput(visits=customer["visits"].item(), factors=factors)


@shared_task(base=LeasedTask, name="sessionizer.counts")
def counts(work: Work) -> CountsOutput:
    table = work.spec.table
    shards = [output.counts for output in work.outputs("sessionizer.gather", GatherOutput)]
    heard = _read_table(work, "sensor_days", ~pl.col("day").is_in(table.stray_days))
    return CountsOutput(
        counts=add_counts([own for own in shards if own], table.rows("passes")),
        vacant_sensors=find_vacancies(heard, table.inputs.places),
    )
