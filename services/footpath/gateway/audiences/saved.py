"""Saving audiences and exporting their members."""

import io
import time
from collections.abc import Iterator

import polars as pl
import sqlalchemy as sa

from footpath.gateway.audiences.members import measure, members
from footpath.gateway.audiences.pattern_ids import notes_on_patterns, with_pattern_ids
from footpath.gateway.audiences.tables import audiences
from footpath.gateway.predictions.exports import as_csv_columns
from footpath.gateway.predictions.published import reading_results
from footpath.gateway.venues.records import hidden_names, lock_venue
from footpath.gateway.web.spreadsheets import csv_blocks
from footpath.shared.errors import NotFoundError
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.audiences import Audience, AudienceRule, AudienceSize, SavedAudience
from footpath.shared.storage.database import Database, Row


def salt_of(venue: Row, name: str) -> str:
    return f"{venue.id}/{name}"


def find_audience(database: Database, venue: Row, name: str) -> Row:
    if found := database.first(audiences.select().filter_by(venue_id=venue.id, name=name)):
        return found
    raise NotFoundError(f"There is no audience {name!r}.")


def list_audiences(runtime: Runtime, venue: Row) -> list[SavedAudience]:
    query = sa.select(audiences.c.name, audiences.c.rule).filter_by(venue_id=venue.id)
    hidden = hidden_names(runtime, venue)
    return [
        SavedAudience(name=name, rule=hidden.mask_rule(AudienceRule(**rule)))
        for name, rule in runtime.database.all(query.order_by(audiences.c.name))
    ]


def _with_ids(runtime: Runtime, venue: Row, rule: AudienceRule) -> AudienceRule:
    with reading_results(runtime, venue.id, "predictions") as published:
        return with_pattern_ids(published, hidden_names(runtime, venue).mask_patterns(rule))


def preview(runtime: Runtime, venue: Row, rule: AudienceRule) -> AudienceSize:
    return AudienceSize(**dict(describe(runtime, venue, "", _with_ids(runtime, venue, rule))))


def describe(runtime: Runtime, venue: Row, name: str, rule: AudienceRule) -> Audience:
    shown = hidden_names(runtime, venue).mask_rule(rule)
    with reading_results(runtime, venue.id, "predictions") as published:
        size = measure(members(published, rule, salt_of(venue, name), time.time_ns() // 1000))
        notes = notes_on_patterns(published, shown)
    return Audience(name=name, rule=shown, notes=notes, **dict(size))


def save_audience(runtime: Runtime, venue: Row, name: str, rule: AudienceRule) -> Audience:
    rule = _with_ids(runtime, venue, rule)
    audience, values = describe(runtime, venue, name, rule), {"rule": rule.model_dump()}
    insert = runtime.database.insert(audiences).values(venue_id=venue.id, name=name, **values)
    runtime.database.write(
        insert.on_conflict_do_update(index_elements=["venue_id", "name"], set_=values)
    )
    return audience


def delete_audience(database: Database, venue: Row, name: str) -> None:
    find_audience(database, venue, name)
    database.write(audiences.delete().filter_by(venue_id=venue.id, name=name))


def export_members(runtime: Runtime, venue: Row, name: str, suffix: str) -> Iterator[bytes]:
    """Yield all but the control group, and note who was a member, to measure the effect later."""
    rule = AudienceRule(**find_audience(runtime.database, venue, name).rule)
    now_us = time.time_ns() // 1000
    cohort = []
    with reading_results(runtime, venue.id, "predictions") as published:

        def contacted() -> Iterator[pl.DataFrame]:
            for frame in members(published, rule, salt_of(venue, name), now_us):
                cohort.append(frame.select("customer_id", "control"))
                yield frame.filter(~pl.col("control"))

        if suffix == "csv":
            yield from csv_blocks(as_csv_columns(frame, published.report) for frame in contacted())
        else:
            yield from (f"{line}\n".encode() for frame in contacted() for line in frame["document"])
    if rule.control_share:
        _remember(runtime, venue, name, pl.concat(cohort).with_columns(exported_us=now_us))


def _remember(runtime: Runtime, venue: Row, name: str, cohort: pl.DataFrame) -> None:
    """Store each member's first export under a keyed hash, which an erasure need not remove."""
    cohort = cohort.with_columns(
        customer_id=runtime.pseudonyms(venue.id).customers(cohort["customer_id"])
    )
    with runtime.database.transaction() as connection:
        lock_venue(connection, venue.id)
        saved = connection.execute(
            audiences.select().filter_by(venue_id=venue.id, name=name)
        ).first()
        if saved and saved.cohort:
            cohort = pl.concat([pl.read_parquet(saved.cohort), cohort]).unique(
                "customer_id", keep="first"
            )
        cohort.write_parquet(stored := io.BytesIO())
        connection.execute(
            audiences.update()
            .filter_by(venue_id=venue.id, name=name)
            .values(cohort=stored.getvalue())
        )
