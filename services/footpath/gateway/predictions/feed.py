"""Reading predictions: one customer's, or the changes since a cursor.

Each customer's document is stored as the JSON that clients get. Replies are joined from that text
without parsing it, since these are the busiest routes.
"""

import base64
import json
from collections.abc import Sequence

import sqlalchemy as sa

from footpath.gateway.predictions.tables import customers
from footpath.gateway.predictions.withholding import why_withheld
from footpath.gateway.venues.records import no_such_venue
from footpath.gateway.venues.tables import venues
from footpath.shared.errors import GoneError, InputError, NotFoundError
from footpath.shared.schemas.api import Batch, Customer
from footpath.shared.storage.database import Database, Row

_ONE = """
    SELECT c.document, v.result_job_id, v.id, v.predictions_withheld_to > v.analysed_input
    FROM venues v
    LEFT JOIN customers c ON c.venue_id = v.id AND c.customer_id = ? WHERE v.name = ?
"""
# One statement, so that the venue and its page come from the same moment.
_PAGE = """
    SELECT v.result_job_id, v.forgotten_change, v.last_change,
        v.predictions_withheld_to > v.analysed_input, c.change, c.customer_id, c.document
    FROM venues v LEFT JOIN (
        SELECT change, customer_id, document FROM customers
        WHERE venue_id = ? AND change > ? ORDER BY change LIMIT ?
    ) c ON 1 = 1
    WHERE v.id = ? ORDER BY c.change
"""
_RESYNC = "The cursor has expired. Drop your copy and start again without a cursor."


def look_up(database: Database, venue: str, customer_id: str) -> str:
    found = database.quick(_ONE, customer_id, venue)
    if not found:
        raise no_such_venue(venue)
    document, model_version, venue_id, is_withheld = found[0]
    if document is None:
        hint = "" if model_version else " No job has succeeded in this venue yet."
        raise NotFoundError(f"There is no such customer in the results.{hint}")
    if is_withheld:
        raise why_withheld(database, venue_id, "predictions")
    return f'{document[:-1]},"model_version":"{model_version}"}}'


def look_up_many(database: Database, venue: Row, ids: Sequence[str]) -> Batch:
    is_withheld = venues.c.predictions_withheld_to > venues.c.analysed_input
    query = sa.select(*customers.c["customer_id", "document"], venues.c.result_job_id, is_withheld)
    query = query.join(venues).where(
        venues.c.id == venue.id, customers.c.customer_id.in_(ids), customers.c.deleted_at.is_(None)
    )
    found = {}
    for name, document, model_version, withheld in database.all(query):
        if withheld:
            raise why_withheld(database, venue.id, "predictions")
        found[name] = Customer(**json.loads(document), model_version=model_version)
    return Batch(
        items=[found[name] for name in ids if name in found],
        missing=[name for name in ids if name not in found],
    )


def changes(database: Database, venue_id: str, cursor: str | None, limit: int) -> str:
    """Return a page of the change feed.

    A cursor holds the last change sent, and the last change that had happened when the client
    started: it cannot hold a customer deleted before that, so those tombstones may expire.
    """
    after, began = _read_cursor(cursor, venue_id) if cursor else (0, None)
    rows = database.quick(_PAGE, venue_id, after, limit + 1, venue_id)
    if not rows:
        raise NotFoundError("The venue was deleted.")
    model_version, forgotten, last_change, is_withheld = rows[0][:4]
    if model_version and is_withheld:
        raise why_withheld(database, venue_id, "predictions")
    began = last_change if began is None else began
    if not forgotten <= max(after, began) <= last_change:
        raise GoneError(_RESYNC)
    page = [row[4:] for row in rows[:limit] if row[4] is not None]
    items = ",".join(
        document or json.dumps({"customer_id": customer_id, "deleted": True})
        for _, customer_id, document in page
    )
    has_more = len(rows) > limit
    position = f"{venue_id}:{page[-1][0] if has_more else last_change}:{began}"
    cursor = base64.urlsafe_b64encode(position.encode()).decode().rstrip("=")
    rest = json.dumps({"next_cursor": cursor, "has_more": has_more, "model_version": model_version})
    return f'{{"items":[{items}],{rest[1:]}'


def _read_cursor(cursor: str, venue_id: str) -> tuple[int, int]:
    try:
        owner, after, began = base64.urlsafe_b64decode(cursor + "==").decode().split(":")
        position = int(after[:18]), int(began[:18])
    except ValueError:
        raise InputError("cursor: this is not a next_cursor that the feed gave.") from None
    if owner != venue_id:
        raise GoneError(_RESYNC)
    return position
