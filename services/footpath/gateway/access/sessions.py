"""Dashboard sessions and one-time sign-in links. Each acts as its key, and ends with it."""

import secrets
import time
from typing import Literal

from footpath.gateway.access.keys import Caller, digest
from footpath.gateway.access.tables import sessions
from footpath.shared.errors import UnauthorizedError
from footpath.shared.storage.database import Database

COOKIE = "footpath_session"
SESSION_SECONDS = 12 * 3600
_FIND = """
    SELECT k.id, k.scope, k.venue FROM sessions s JOIN keys k ON k.id = s.key_id
    WHERE s.digest = ? AND s.kind = ? AND s.expires_at > ?
"""
Kind = Literal["session", "link"]


def open_session(database: Database, key_id: str, kind: Kind = "session") -> str:
    token, expires_at = f"{kind}_{secrets.token_urlsafe(32)}", time.time() + SESSION_SECONDS
    database.write(sessions.delete().where(sessions.c.expires_at < time.time()))
    database.write(
        sessions.insert().values(
            digest=digest(token), key_id=key_id, kind=kind, expires_at=expires_at
        )
    )
    return token


def find_session(database: Database, token: str, kind: Kind = "session") -> Caller:
    found = database.quick(_FIND, digest(token), kind, time.time())
    if not found or (kind == "link" and not close_session(database, token)):
        raise UnauthorizedError(f"This {kind} is used up or has expired. Sign in with a key.")
    return Caller(*found[0])


def close_session(database: Database, token: str) -> bool:
    return bool(database.write(sessions.delete().filter_by(digest=digest(token))))
