"""Loading and saving the state of a venue's stays table."""

import sqlalchemy as sa

from footpath.gateway.stays.tables import stay_tables
from footpath.gateway.venues.pins import pin
from footpath.gateway.venues.records import update_venue
from footpath.shared.schemas.stay_table import StayTable


def load_table(connection: sa.Connection, venue_id: str) -> StayTable:
    """Return the table. It is empty until the venue's first catch-up."""
    state = connection.scalar(sa.select(stay_tables.c.state).filter_by(venue_id=venue_id))
    return StayTable.model_validate(state or {})


def objects_of(table: StayTable) -> list[str]:
    """Return the keys of all that a reader of the table needs."""
    others = filter(None, [table.logins_key, table.totals_key])
    return [*(partition.key for partition in table.partitions), *table.inputs.list_keys, *others]


def save_table(connection: sa.Connection, venue_id: str, table: StayTable) -> list[str]:
    """Make this the locked venue's table, and return the keys of the last one's objects."""
    connection.execute(stay_tables.delete().filter_by(venue_id=venue_id))
    state = table.model_dump(mode="json")
    connection.execute(stay_tables.insert().values(venue_id=venue_id, state=state))
    connection.execute(update_venue(venue_id).values(stays_input=table.inputs.number))
    return pin(connection, venue_id, "stays table", objects_of(table))
