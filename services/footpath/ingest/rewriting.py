"""Rewriting stored parts. A part never changes, so a new one is written to take its place."""

import polars as pl

from footpath.shared.domain.sightings import SIGHTINGS, is_of, spans_of, write_part
from footpath.shared.schemas.sightings import Purge, RewriteRequest, Rewritten
from footpath.shared.storage.layout import JobFiles
from footpath.shared.storage.store import Store


def _is_purged(purge: Purge) -> pl.Expr:
    is_purged = pl.col("time_us") < purge.before_us
    if purge.devices:
        is_purged |= is_of(pl.Series(purge.devices, dtype=pl.UInt64))
    if purge.uploads:
        is_purged |= pl.col("upload").cast(pl.String).is_in(purge.uploads)
    return is_purged


def rewrite_group(
    store: Store, files: JobFiles, keys: list[str], request: RewriteRequest
) -> Rewritten | None:
    """Make one part of these, without the purged sightings. Return None if nothing would change."""
    is_purged = _is_purged(request.purge)
    purged = store.read(keys, lambda rows: rows.filter(is_purged).select("time_us"), SIGHTINGS)
    if purged.is_empty() and len(keys) == 1 and keys[0] not in request.unsorted:
        return None
    kept = store.read(keys, lambda rows: rows.filter(~is_purged), SIGHTINGS)
    return Rewritten(
        old_keys=keys,
        new=write_part(store, files.venue_id, kept, files.job_id) if kept.height else None,
        purged=spans_of(purged["time_us"].sort()) if purged.height else [],
    )
