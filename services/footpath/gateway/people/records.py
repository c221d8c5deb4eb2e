"""A venue's customer list: one object, which is replaced as a whole while the venue is locked.

Its columns are declared in `footpath.shared.domain.people`.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import polars as pl
import sqlalchemy as sa

from footpath.gateway.people.people_file import attribute_name, read_people_file
from footpath.gateway.predictions.records import remove_customers
from footpath.gateway.predictions.withholding import withhold
from footpath.gateway.sightings.purges import erased_people
from footpath.gateway.venues.confirmation import large_loss, require_confirmation
from footpath.gateway.venues.pins import delete_unused
from footpath.gateway.venues.records import changing_venue, note_input, settings_of, update_venue
from footpath.gateway.web.table_files import refuse_rows
from footpath.shared.domain.people import IS_LISTED, read_owners, read_people
from footpath.shared.domain.pseudonyms import as_text
from footpath.shared.domain.stays import STATED, attribute_names
from footpath.shared.reading.cells import one_spelling
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.api import PeopleReceipt
from footpath.shared.storage.database import Row
from footpath.shared.storage.layout import new_key
from footpath.shared.wording import counted

NO_SUCH_CUSTOMER = "There is no such customer."
_LINK = ("device", "visitor", "since")


def stated_values(runtime: Runtime, venue: Row, attribute: str) -> list[str]:
    """Return each value that some customer has stated."""
    if not venue.people_key:
        return []
    wanted = pl.selectors.by_name(STATED + attribute, require_all=False)
    found = runtime.store.read([venue.people_key], lambda rows: rows.select(wanted))
    return [value for column in found for value in column.drop_nulls().unique()]


def former_links(runtime: Runtime, venue: Row) -> pl.DataFrame:
    """Return the `device`, `visitor` and `since` of devices that are no longer their customer's."""
    former = read_people(runtime.store, venue.people_key, ~IS_LISTED)
    return _still_needed(former, read_owners(runtime.store, venue.people_key), venue)


def _still_needed(former: pl.DataFrame, listed: pl.DataFrame, venue: Row) -> pl.DataFrame:
    """Return the former links, less those whose device the stays table has given a new owner."""
    has_new_owner = pl.col("device").is_in(listed["device"].implode())
    return former.filter(~has_new_owner | (pl.col("since") > venue.stays_input)).select(_LINK)


def pseudonym_of(runtime: Runtime, venue: Row, customer_id: str, people: pl.DataFrame) -> int:
    """Return an id's pseudonym. Someone who is not enrolled goes by that of their device."""
    if (
        re.fullmatch("v[0-9a-f]{16}", customer_id)
        and not (people["customer_id"] == customer_id).any()
    ):
        return int(customer_id[1:], 16)
    return runtime.pseudonyms(venue.id).customers(pl.Series([customer_id])).item()


@dataclass
class Edit:
    """A locked venue and its people. Set `people` or `former` to change them."""

    connection: sa.Connection
    venue: Row
    people: pl.DataFrame
    former: pl.DataFrame
    notes: list[str]


@contextmanager
def editing_people(runtime: Runtime, venue_id: str) -> Iterator[Edit]:
    """Yield the locked venue's people, and store them afterwards if they were replaced."""
    with changing_venue(runtime.database, venue_id) as (connection, venue):
        stored = read_people(runtime.store, venue.people_key, pl.lit(True))
        before = stored.filter(IS_LISTED)
        former = _still_needed(stored.filter(~IS_LISTED), before, venue)
        edit = Edit(connection, venue, before, former, (venue.people or {}).get("notes", []))
        yield edit
        if edit.people is before and edit.former is former:
            return
        key = new_key(venue_id, "people")
        runtime.store.put_frame(key, pl.concat([edit.people, edit.former], how="diagonal"))
        facts = {"customers": edit.people["visitor"].n_unique(), "notes": edit.notes}
        facts["last_input"] = note_input(connection, venue_id)
        connection.execute(update_venue(venue_id).values(people_key=key, people=facts))
    delete_unused(runtime, venue_id, [venue.people_key])


def update_people(
    runtime: Runtime, venue: Row, content: bytes, *, replace: bool, confirmed: bool = False
) -> PeopleReceipt:
    chosen = settings_of(venue).attributes
    stored = []
    if not replace:
        with editing_people(runtime, venue.id) as edit:
            stored = attribute_names(edit.people)
    rows, notes = read_people_file(
        content, runtime.pseudonyms(venue.id), chosen, partial=not replace, stored=stored
    )
    with editing_people(runtime, venue.id) as edit:
        before, erased = edit.people, erased_people(edit.connection, venue.id).implode()
        given = rows.height
        rows = rows.filter(
            ~pl.any_horizontal(pl.col("device", "visitor").is_in(erased).fill_null(False))
        )
        skipped = given - rows.height
        if skipped:
            notes.append(
                f"Skipped {counted(skipped, 'row')} of the people file, for people who were erased."
            )
        if not replace:
            taken = rows.join(before.select("device", owner="visitor"), "device")
            refuse_rows(
                taken, pl.col("owner") != pl.col("visitor"), "has another customer's device"
            )
            rows = pl.concat([rows, before], how="diagonal")
        number = note_input(edit.connection, venue.id)
        edit.people, edit.notes = _dated(_merged(rows), before, number), notes
        gone = before.join(edit.people, "visitor", "anti")["customer_id"].unique()
        require_confirmation(_losses(before, edit.people, chosen), confirmed)
        links = pl.concat(
            [edit.former, before.with_columns(since=pl.lit(number, pl.Int64)).select(_LINK)]
        )
        edit.former = links.drop_nulls().join(edit.people, ["device", "visitor"], "anti")
        remove_customers(edit.connection, venue.id, gone.to_list())
        if drops_an_attribute(before, edit.people, chosen, chosen):
            withhold(edit.connection, edit.venue, predictions=True)
        if settings_of(edit.venue).consent == "everyone":
            # Until now, these were served under their pseudonyms.
            enrolled = edit.people.join(before, "device", "anti")["device"].drop_nulls()
            remove_customers(edit.connection, venue.id, as_text(enrolled).to_list())
    return PeopleReceipt(
        customers=edit.people["visitor"].n_unique(),
        attributes=attribute_names(edit.people),
        removed=len(gone),
        erased_rows_skipped=skipped,
        notes=notes,
    )


def stored_attributes(runtime: Runtime, people_key: str | None) -> list[str]:
    if not people_key:
        return []
    return attribute_names(runtime.store.read([people_key], lambda rows: rows.clear()))


def attributes_in_use(stored: list[str], chosen: list[str] | None) -> list[str]:
    """Return the stored attributes that `chosen`, the setting `attributes`, allows."""
    return [name for name in stored if chosen is None or name in map(attribute_name, chosen)]


def drops_an_attribute(
    before: pl.DataFrame,
    after: pl.DataFrame,
    was_chosen: list[str] | None,
    chosen: list[str] | None,
) -> bool:
    """Return True if a change of the people or of the setting takes an attribute out of use."""
    remaining = attributes_in_use(attribute_names(after), chosen)
    return not set(attributes_in_use(attribute_names(before), was_chosen)) <= set(remaining)


def _losses(before: pl.DataFrame, after: pl.DataFrame, chosen: list[str] | None) -> list[str]:
    """Describe what a new list lacks. An attribute that `chosen` omits is left out on purpose."""

    def having(people: pl.DataFrame, column: str) -> pl.DataFrame:
        rows = people.drop_nulls(column) if column in people else people.clear()
        return rows.select("visitor").unique()

    def loss_of(column: str, what: str) -> list[str]:
        had = having(before, column).join(after, "visitor", "semi")
        return large_loss(
            had.join(having(after, column), "visitor", "anti").height, had.height, what
        )

    everyone = having(before, "visitor")
    losses = large_loss(
        everyone.join(after, "visitor", "anti").height, everyone.height, "customers"
    )
    losses += loss_of("device", "customers' links to their devices")
    for name in attributes_in_use(attribute_names(before), chosen):
        losses += loss_of(STATED + name, f"stated values of {name!r}")
    return losses


def _merged(rows: pl.DataFrame) -> pl.DataFrame:
    """Give each of a customer's rows the first value that any of them states."""
    stated = [STATED + name for name in attribute_names(rows)]
    rows = rows.with_columns(
        pl.col(name).first(ignore_nulls=True).over("visitor") for name in stated
    )
    rows = rows.unique(["visitor", "device"]).sort("visitor", "device")
    return rows.select(
        "device", "visitor", "customer_id", *(one_spelling(rows[name]) for name in stated)
    )


def _dated(people: pl.DataFrame, before: pl.DataFrame, number: int) -> pl.DataFrame:
    """Add `since`, by which a rescoring finds the customers whose rows changed."""
    if set(people.columns) != set(before.columns) - {"since"}:
        return people.with_columns(since=pl.lit(number, pl.Int64))
    dated = people.join(before, people.columns, "left", nulls_equal=True, maintain_order="left")
    return dated.with_columns(pl.col("since").fill_null(number))
