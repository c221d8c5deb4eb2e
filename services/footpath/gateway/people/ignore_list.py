"""The devices that a venue never counts, such as its tills, its displays and its staff's phones."""

import polars as pl

from footpath.gateway.people.key_columns import choose_device_column
from footpath.gateway.venues.confirmation import large_loss, require_confirmation
from footpath.gateway.venues.pins import delete_unused
from footpath.gateway.venues.records import changing_venue, note_input, settings_of, update_venue
from footpath.gateway.web.table_files import read_table, refuse_rows
from footpath.shared.reading.cells import ROUNDED_CAUSE, ROUNDED_NUMBER, without_placeholders
from footpath.shared.reading.header import Fields
from footpath.shared.reading.names import DEVICE_NAMES
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.api import IgnoredDevicesReceipt
from footpath.shared.storage.database import Row
from footpath.shared.storage.layout import new_key

MAX_IGNORE_LIST_BYTES = 16 << 20


def read_ignore_list(runtime: Runtime, venue: Row, content: bytes) -> pl.DataFrame:
    """Return the pseudonyms of a table's column `device`. Its other columns are not kept."""
    fields = Fields({"device": DEVICE_NAMES}, ("device",))
    table = read_table(content, fields, MAX_IGNORE_LIST_BYTES, settings_of(venue).encoding)
    choose_device_column(table, fields)
    rows = table.cells.select(
        "line", without_placeholders(pl.lit(table.field("device"))).alias("device")
    )
    is_rounded = pl.col("device").str.contains(ROUNDED_NUMBER)
    refuse_rows(rows, is_rounded, f"has a device that {ROUNDED_CAUSE}")
    pseudonyms = runtime.pseudonyms(venue.id).devices(rows["device"].drop_nulls())
    return pseudonyms.unique().to_frame("device")


def replace_ignore_list(
    runtime: Runtime, venue: Row, devices: pl.DataFrame | None, confirmed: bool
) -> IgnoredDevicesReceipt:
    """Store the list, or with None remove it."""
    key, count = None, 0
    with changing_venue(runtime.database, venue.id) as (connection, venue):
        if devices is not None:
            if venue.ignored_devices_key:
                before = runtime.store.get_frame(venue.ignored_devices_key)
                lost = before.join(devices, "device", "anti").height
                require_confirmation(large_loss(lost, before.height, "ignored devices"), confirmed)
            key, count = new_key(venue.id, "ignored"), devices.height
            runtime.store.put_frame(key, devices)
        note_input(connection, venue.id)
        connection.execute(
            update_venue(venue.id).values(ignored_devices_key=key, ignored_devices=count)
        )
    delete_unused(runtime, venue.id, [venue.ignored_devices_key])
    return IgnoredDevicesReceipt(devices=count)
