"""A venue's customer list: one object, which is replaced as a whole while the venue is locked.

Its columns are declared in `footpath.shared.domain.people`.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import polars as pl
import sqlalchemy as sa

from footpath.gateway.people.people_file import (
    attribute_name,
    read_people_file,
    with_merged_spellings,
)
from footpath.gateway.predictions.records import remove_customers
from footpath.gateway.predictions.withholding import withhold
from footpath.gateway.sightings.purges import erased_people
from footpath.gateway.venues.confirmation import large_loss, require_confirmation
from footpath.gateway.venues.pins import delete_unused
from footpath.gateway.venues.records import (
    changing_venue,
    lock_venue,
    note_input,
    settings_of,
    update_venue,
)
from footpath.gateway.web.table_files import refuse_rows
from footpath.shared.domain.people import IS_LISTED, read_owners, read_people
from footpath.shared.domain.pseudonyms import as_text
from footpath.shared.domain.stays import STATED, attribute_names
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.api import PeopleReceipt
from footpath.shared.schemas.settings import VenueSettings
from footpath.shared.storage.database import Row
from footpath.shared.storage.layout import new_key
from footpath.shared.wording import counted

NO_SUCH_CUSTOMER = "There is no such customer."
_LINK = ("device", "is_login", "visitor", "since")


def stated_values(runtime: Runtime, venue: Row, attribute: str) -> list[str]:
    """Return each value that some customer has stated."""
    if not venue.people_key:
        return []
    wanted = pl.selectors.by_name(STATED + attribute, require_all=False)
    found = runtime.store.read([venue.people_key], lambda rows: rows.select(wanted))
    return [value for column in found for value in column.drop_nulls().unique()]


def former_links(runtime: Runtime, venue: Row) -> pl.DataFrame:
    """Return the rows of the devices and logins that are no longer their customer's."""
    former = read_people(runtime.store, venue.people_key, ~IS_LISTED)
    return _still_needed(former, read_owners(runtime.store, venue.people_key), venue)


def _still_needed(former: pl.DataFrame, listed: pl.DataFrame, venue: Row) -> pl.DataFrame:
    """Return the former links that are still needed to find someone's stays and sightings.

    A link is dropped once its device is another customer's and the stays table has caught up.
    """
    has_new_owner = pl.col("device").is_in(listed["device"].implode())
    return former.filter(~has_new_owner | (pl.col("since") > venue.stays_input)).select(_LINK)


def listed_id(runtime: Runtime, venue: Row, asked: str) -> str:
    """Return the id of the customer who has this id or, failing that, this login."""
    login = runtime.pseudonyms(venue.id).logins(pl.Series([asked])).item()
    is_asked = pl.col("customer_id") == asked
    has_login = IS_LISTED & (pl.col("device") == pl.lit(login, pl.UInt64))
    ids = read_people(runtime.store, venue.people_key, is_asked | has_login)["customer_id"]
    return asked if asked in ids or ids.is_empty() else ids[0]


def pseudonym_of(runtime: Runtime, venue: Row, customer_id: str, people: pl.DataFrame) -> int:
    """Return a customer id's pseudonym. An unlisted visitor's id is the pseudonym itself."""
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
    """Replace the customer list with a people file or, without `replace`, add the file to it."""
    settings = settings_of(venue)
    rows, notes, understood = read_people_file(
        content,
        runtime.pseudonyms(venue.id),
        settings,
        partial=not replace,
        stored=[] if replace else _attributes_now(runtime, venue.id),
    )
    with editing_people(runtime, venue.id) as edit:
        before, erased = edit.people, erased_people(edit.connection, venue.id).implode()
        is_erased = pl.any_horizontal(pl.col("device", "visitor").is_in(erased).fill_null(False))
        is_erased = pl.col("row").is_in(rows.filter(is_erased)["row"].implode())
        if skipped := rows.filter(is_erased)["row"].n_unique():
            notes.append(
                f"Skipped {counted(skipped, 'row')} of the people file, for people who were erased."
            )
        rows = rows.filter(~is_erased)
        if not replace:
            rows, merges = with_merged_spellings(_added_to(before, rows), settings)
            notes = list(dict.fromkeys([*merges, *notes]))
        number = note_input(edit.connection, venue.id)
        edit.people, edit.notes = _with_since(_merged(rows), before, number), notes
        require_confirmation(_losses(before, edit.people, settings.attributes), confirmed)
        old_links = before.with_columns(since=pl.lit(number, pl.Int64)).select(_LINK)
        links = pl.concat([edit.former, old_links]).drop_nulls()
        edit.former = links.join(edit.people, ["device", "visitor"], "anti")
        removed = _stop_serving_what_has_gone(edit, before)
    return PeopleReceipt(
        customers=edit.people["visitor"].n_unique(),
        attributes=attribute_names(edit.people),
        removed=removed,
        erased_rows_skipped=skipped,
        notes=notes,
        **understood,
    )


def _attributes_now(runtime: Runtime, venue_id: str) -> list[str]:
    """Return the stored attributes. The lock keeps the list from being replaced as it is read."""
    with runtime.database.transaction() as connection:
        return stored_attributes(runtime, lock_venue(connection, venue_id).people_key)


def _added_to(people: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """Return a file's rows followed by the stored ones, unless it takes someone's device.

    A login stays with the customer who had it first.
    """
    rows = rows.join(
        people.select("device", owner="visitor"), "device", "left", maintain_order="left"
    )
    is_taken = (pl.col("owner") != pl.col("visitor")).fill_null(False)
    refuse_rows(rows, is_taken & ~pl.col("is_login"), "has another customer's device")
    return pl.concat([rows.filter(~is_taken), people], how="diagonal")


def _stop_serving_what_has_gone(edit: Edit, before: pl.DataFrame) -> int:
    """Withdraw the predictions that the new list rules out, and count the customers who left."""
    settings, venue_id = settings_of(edit.venue), edit.venue.id
    gone = before.join(edit.people, "visitor", "anti")["customer_id"].unique().to_list()
    remove_customers(edit.connection, venue_id, gone)
    if not attribute_set(before, settings) <= attribute_set(edit.people, settings):
        withhold(edit.connection, edit.venue, predictions=True)
    if settings.consent == "everyone":
        # Until now, these were served under their pseudonyms.
        enrolled = edit.people.join(before, "device", "anti")["device"].drop_nulls()
        remove_customers(edit.connection, venue_id, as_text(enrolled).to_list())
    return len(gone)


def stored_attributes(runtime: Runtime, people_key: str | None) -> list[str]:
    if not people_key:
        return []
    return attribute_names(runtime.store.read([people_key], lambda rows: rows.clear()))


def attributes_in_use(stored: list[str], chosen: list[str] | None) -> list[str]:
    """Return the stored attributes that `chosen`, the setting `attributes`, allows."""
    return [name for name in stored if chosen is None or name in map(attribute_name, chosen)]


def attribute_set(people: pl.DataFrame, settings: VenueSettings) -> set[str]:
    """Return the attributes that are in use with these people and these settings."""
    return set(attributes_in_use(attribute_names(people), settings.attributes))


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

    is_login = pl.col("is_login")
    everyone = having(before, "visitor")
    losses = large_loss(
        everyone.join(after, "visitor", "anti").height, everyone.height, "customers"
    )
    before, after = (
        people.with_columns(
            device=pl.when(~is_login).then("device"), login=pl.when(is_login).then("device")
        )
        for people in (before, after)
    )
    losses += loss_of("device", "customers' links to their devices")
    losses += loss_of("login", "customers' links to their logins")
    for name in attributes_in_use(attribute_names(before), chosen):
        losses += loss_of(STATED + name, f"stated values of {name!r}")
    return losses


def _merged(rows: pl.DataFrame) -> pl.DataFrame:
    """Give each of a customer's rows the first value that any of them states."""
    stated = [STATED + name for name in attribute_names(rows)]
    rows = rows.with_columns(
        pl.col(name).first(ignore_nulls=True).over("visitor") for name in stated
    )
    # A customer needs a row with no device only if they have no other.
    rows = rows.filter(
        pl.col("device").is_not_null() | (pl.col("device").count().over("visitor") == 0)
    )
    rows = rows.unique(["visitor", "device"]).sort("visitor", "device")
    return rows.select("device", "is_login", "visitor", "customer_id", *stated)


def respell(edit: Edit, settings: VenueSettings, number: int) -> None:
    """Apply the setting `values` to the stored people. `number` is that of the change."""
    merged, notes = with_merged_spellings(edit.people, settings)
    if not merged.equals(edit.people):
        edit.people = _with_since(merged.drop("since"), edit.people, number)
        edit.notes = list(dict.fromkeys([*notes, *edit.notes]))


def _with_since(people: pl.DataFrame, before: pl.DataFrame, number: int) -> pl.DataFrame:
    """Add `since`: the number of the input that last changed each row. A rescoring reads it."""
    if set(people.columns) != set(before.columns) - {"since"}:
        return people.with_columns(since=pl.lit(number, pl.Int64))
    dated = people.join(before, people.columns, "left", nulls_equal=True, maintain_order="left")
    return dated.with_columns(pl.col("since").fill_null(number))
