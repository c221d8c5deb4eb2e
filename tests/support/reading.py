"""Ingest and the sessionizer as plain functions, with no server."""

import io
from types import SimpleNamespace

import polars as pl

from footpath.gateway.configuration.places_file import read_places
from footpath.gateway.people.people_file import read_people
from footpath.ingest import tasks
from footpath.sessionizer.visitors import find_sessions
from footpath.shared.domain.places import Places
from footpath.shared.domain.pseudonyms import Pseudonyms
from footpath.shared.domain.sightings import SCHEMA
from footpath.shared.schemas.settings import VenueSettings
from footpath.shared.schemas.tasks import IngestOutput

PSEUDONYMS = Pseudonyms(b"secret", "venue")


class MemoryStore:
    def __init__(self, content):
        self.content, self.frames = content, [SCHEMA.to_frame()]

    def reader(self, key):
        return io.BytesIO(self.content)

    def scan(self, keys):
        return pl.scan_parquet(self.content)

    def put_frame(self, key, frame, row_group_size):
        self.frames.append(frame)


def ingest(content, sensor="here", piece_bytes=64 << 20, **columns):
    """(stored sightings, the outputs of the ingest tasks)"""
    work = SimpleNamespace(
        store=MemoryStore(content if isinstance(content, bytes) else content.encode()),
        files=SimpleNamespace(raw="raw"),
        job=SimpleNamespace(
            id="job",
            venue_id="venue",
            request={"filename": "f", "sensor": sensor, "columns": columns},
        ),
        runtime=SimpleNamespace(
            pseudonyms=lambda _: PSEUDONYMS, settings=SimpleNamespace(piece_bytes=piece_bytes)
        ),
    )
    outputs = [IngestOutput(**tasks.read.run(work))]
    for work.arguments in outputs[0].pieces:
        outputs.append(IngestOutput(**tasks.read_piece.run(work)))
    stored = pl.concat(work.store.frames, how="diagonal").with_columns(
        pl.col("sensor").cast(pl.String)
    )
    return stored.sort("time_us", "device", "sensor"), outputs[0].summary.total(
        o.summary for o in outputs
    )


def sessions(content, people=None, places=None, columns=None, **settings):
    """(stays as rows of (place, start, end) in seconds, counts)"""
    stored, summary = ingest(content, **columns or {})
    places = read_places(places.encode())[0] if places else Places.one_for_each(summary.sensors)
    listed = read_people((people or "device\nnobody").encode(), PSEUDONYMS, None, partial=False)[
        0
    ].drop("line")
    spec = SimpleNamespace(all_places=places, settings=VenueSettings(**settings), ingested=summary)
    found = find_sessions(stored.cast({"sensor": pl.Categorical}), listed, spec)
    stays = [
        (places.names[place], start / 1e6, end / 1e6) for _, place, start, end in found.stays.rows()
    ]
    return sorted(stays, key=lambda stay: stay[1:] + stay[:1]), found.counts
