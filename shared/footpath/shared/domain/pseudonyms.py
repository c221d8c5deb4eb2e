"""Keyed 64-bit pseudonyms for devices, logins and customers, and the secret behind them."""

import hashlib
import hmac
import os
import secrets
import tempfile
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import polars as pl
import sqlalchemy as sa

from footpath.shared.domain.identifiers import canonical, canonical_login
from footpath.shared.errors import InputError, UnavailableError
from footpath.shared.settings import Settings
from footpath.shared.storage.database import Database
from footpath.shared.storage.tables import deployment


def load_secret(settings: Settings, database: Database) -> bytes:
    """Return the deployment's secret. One that differs from the first is refused."""
    secret = (settings.secret.get_secret_value() if settings.secret else _own(settings)).encode()
    fingerprint = hmac.digest(secret, b"fingerprint", "sha256").hex()
    with database.transaction() as connection:
        first = connection.scalar(sa.select(deployment))
        if first is None:
            mine = database.insert(deployment).values(secret_fingerprint=fingerprint)
            connection.execute(mine.on_conflict_do_nothing())
        elif first != fingerprint:
            raise UnavailableError(
                "The secret has changed, so devices would no longer match their stored sightings. "
                "Set FOOTPATH_SECRET to the first one, or restore the data folder's 'secret' file."
            )
    return secret


def _own(settings: Settings) -> str:
    if settings.store_url:
        raise InputError("Machines that share a store must share a secret. Set FOOTPATH_SECRET.")
    path = settings.local("secret")
    if not path.exists():
        # Linking a finished file (mode 0600) lets one of several starting processes win.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as file, suppress(FileExistsError):
            file.write(secrets.token_hex(32))
            file.flush()
            os.fsync(file.fileno())
            os.link(file.name, path)
    return path.read_text().strip()


class Pseudonyms:
    """HMAC-SHA256 cut to 64 bits, under a key that differs in each venue."""

    def __init__(
        self,
        secret: bytes,
        venue_id: str,
        find_stored: Callable[[pl.Series], pl.Series] = pl.Series.clear,
    ) -> None:
        """`find_stored` returns those of some devices' pseudonyms that the venue holds."""
        self._key = hmac.digest(secret, venue_id.encode(), "sha256")
        self._find_stored = find_stored

    def devices(self, ids: pl.Series) -> pl.Series:
        pseudonyms = self._hash(b"device:", canonical(ids))
        # In data of format 1, a spreadsheet's apostrophe before a letter was part of the id. A
        # device that the venue holds or has erased under that spelling keeps its pseudonym.
        marked = ids.str.starts_with("'").arg_true()
        if marked.is_empty():
            return pseudonyms
        earlier = self._hash(b"device:", ids.gather(marked))
        is_stored = earlier.is_in(self._find_stored(earlier).implode())
        return pseudonyms.scatter(marked.filter(is_stored), earlier.filter(is_stored))

    def logins(self, logins: pl.Series) -> pl.Series:
        return self._hash(b"login:", canonical_login(logins))

    def customers(self, ids: pl.Series) -> pl.Series:
        return self._hash(b"customer:", ids)

    def _hash(self, kind: bytes, ids: pl.Series) -> pl.Series:
        # HMAC is written out (RFC 2104), so that its two keyed states are made once for all ids.
        # The `hmac` module takes 1.7 times as long, which is much of reading a log of many devices.
        inner, outer = (
            hashlib.sha256(bytes(b ^ pad for b in self._key.ljust(64, b"\0")))
            for pad in (0x36, 0x5C)
        )
        inner.update(kind)
        digests = []
        for text in ids.fill_null("").cast(pl.Binary).to_list():
            first, second = inner.copy(), outer.copy()
            first.update(text)
            second.update(first.digest())
            digests.append(second.digest())
        hashes = pl.Series(np.frombuffer(b"".join(digests), "<u8")[::4].copy())
        return pl.select(pl.when(ids.is_not_null()).then(hashes)).to_series()


def as_text(pseudonyms: pl.Series) -> pl.Series:
    """Return pseudonyms as they are shown. The letter keeps spreadsheets from reading a number."""
    digits = np.frombuffer(pseudonyms.to_numpy().astype(">u8").tobytes().hex().encode(), "S16")
    return ("v" + pl.Series(digits, dtype=pl.Binary).cast(pl.String)).alias(pseudonyms.name)
