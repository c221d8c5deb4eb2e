"""The log of exports and erasures. A customer stands in it under their pseudonym."""

import time

from footpath.gateway.access.keys import Caller
from footpath.gateway.access.tables import audit
from footpath.shared.schemas.api import AuditEntry
from footpath.shared.storage.database import Database, Row, new_id


def record(
    database: Database, caller: Caller, venue: Row, action: str, subject: str | None = None
) -> None:
    where = {"venue": venue.name, "venue_id": venue.id, "created_at": time.time()}
    database.write(
        audit.insert().values(
            id=new_id(), key_id=caller.key_id, action=action, subject=subject, **where
        )
    )


def list_entries(
    database: Database, venue: Row | None, before: str | None, limit: int
) -> list[AuditEntry]:
    query = (
        audit.select().where(*[audit.c.id < before] if before else []).order_by(audit.c.id.desc())
    )
    query = query.filter_by(venue_id=venue.id) if venue else query
    return [AuditEntry(**row._mapping) for row in database.all(query.limit(limit))]
