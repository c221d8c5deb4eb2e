"""The log of exports and erasures. It names a customer only by their pseudonym."""

import time

from footpath.gateway.access.keys import Caller
from footpath.gateway.access.tables import audit
from footpath.shared.schemas.api import AuditEntry
from footpath.shared.storage.database import Database, Row, new_id


def record(
    database: Database, caller: Caller, venue: Row, action: str, subject: str | None = None
) -> None:
    entry = {
        "id": new_id(),
        "venue": venue.name,
        "venue_id": venue.id,
        "key_id": caller.key_id,
        "action": action,
        "subject": subject,
        "created_at": time.time(),
    }
    database.write(audit.insert().values(entry))


def list_entries(
    database: Database, venue: Row | None, before: str | None, limit: int
) -> list[AuditEntry]:
    """Return the newest entries that are older than the id `before`, of one venue or of all."""
    query = audit.select().order_by(audit.c.id.desc()).limit(limit)
    if venue:
        query = query.filter_by(venue_id=venue.id)
    if before:
        query = query.where(audit.c.id < before)
    return [AuditEntry(**row._mapping) for row in database.all(query)]
