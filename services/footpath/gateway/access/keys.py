"""API keys. Only their hashes are stored."""

import hashlib
import secrets
import time
from typing import NamedTuple

from footpath.gateway.access.tables import keys
from footpath.shared.errors import NotFoundError, UnauthorizedError
from footpath.shared.schemas.api import Key, KeyRequest, NewKey
from footpath.shared.storage.database import Database, new_id

KEY_PREFIX = "fp_"


class Caller(NamedTuple):
    """The key behind a request."""

    key_id: str
    scope: str
    venue: str | None


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def create_key(database: Database, request: KeyRequest) -> NewKey:
    secret = KEY_PREFIX + secrets.token_urlsafe(32)
    row = {"id": new_id(), "created_at": time.time(), **request.model_dump()}
    database.write(keys.insert().values(digest=digest(secret), **row))
    return NewKey(key=secret, **row)


def identify(database: Database, secret: str) -> Caller:
    found = database.quick("SELECT id, scope, venue FROM keys WHERE digest = ?", digest(secret))
    if not found:
        raise UnauthorizedError("The key is not known, or was revoked.")
    return Caller(*found[0])


def list_keys(database: Database, venue: str | None = None) -> list[Key]:
    query = keys.select().where(*[keys.c.venue == venue] if venue else []).order_by(keys.c.id)
    return [Key(**row._mapping) for row in database.all(query)]


def revoke_key(database: Database, key_id: str, venue: str | None = None) -> None:
    wanted = [keys.c.id == key_id, *([keys.c.venue == venue] if venue else [])]
    if not database.write(keys.delete().where(*wanted)):
        raise NotFoundError(f"There is no key with the id {key_id!r}.")
