"""Ingest and the sessionizer as plain functions, with no server."""

import io
from types import SimpleNamespace

import polars as pl

from footpath.gateway.configuration.places_file import read_places
from footpath.gateway.people.people_file import read_people_file
from footpath.ingest import tasks
from footpath.sessionizer.counts import count_shard
from footpath.sessionizer.devices import DeviceLists, in_doubt, judge_devices
from footpath.sessionizer.screening import screen
from footpath.sessionizer.staleness import IS_ACTIVE
from footpath.sessionizer.survey import survey_devices
from footpath.sessionizer.table_rows import find_rows
from footpath.shared.domain.clock import DAY_US
from footpath.shared.domain.logins import count_links
from footpath.shared.domain.places import Places
from footpath.shared.domain.pseudonyms import Pseudonyms
from footpath.shared.domain.sightings import SIGHTINGS
from footpath.shared.domain.stays import VISITORS
from footpath.shared.schemas.settings import VenueSettings
from footpath.shared.schemas.stay_table import TableInputs

PSEUDONYMS = Pseudonyms(b"secret", "venue")


class MemoryStore:
    def __init__(self, content):
        self.content, self.frames = content, [SIGHTINGS.to_frame()]

    def reader(self, key):
        return io.BytesIO(self.content)

    def scan(self, keys):
        return pl.scan_parquet(self.content)

    def put_frame(self, key, frame, row_group_size):
        self.frames.append(frame)


def ingest(content, sensor="here", piece_bytes=64 << 20, request=None, **columns):
    """(stored sightings, the upload's summary). `request` has more fields of the request."""
    work = SimpleNamespace(
        store=MemoryStore(_as_bytes(content)),
        files=SimpleNamespace(raw="raw"),
        job=SimpleNamespace(
            id="job",
            venue_id="venue",
            request={"filename": "f", "sensor": sensor, "columns": columns, **(request or {})},
        ),
        runtime=SimpleNamespace(
            pseudonyms=lambda _: PSEUDONYMS, settings=SimpleNamespace(piece_bytes=piece_bytes)
        ),
    )
    outputs = [tasks.read.run(work)]
    for piece in outputs[0].pieces:
        work.arguments = piece.model_dump()
        outputs.append(tasks.read_piece.run(work))
    stored = pl.concat(work.store.frames, how="diagonal").with_columns(
        pl.col("sensor").cast(pl.String)
    )
    return stored.sort("time_us", "device", "sensor"), outputs[0].summary.total(
        o.summary for o in outputs
    )


def _as_bytes(content):
    return content if isinstance(content, bytes) else content.encode()


def people_in(content, partial=False, stored=(), **settings):
    return read_people_file(
        _as_bytes(content), PSEUDONYMS, VenueSettings(**settings), partial=partial, stored=stored
    )


def places_in(content, **settings):
    return read_places(_as_bytes(content), VenueSettings(**settings))


def sessions(content, people=None, places=None, columns=None, **settings):
    """Return (stays as rows of (place, start, end) in seconds, the report's counts)."""
    stored, summary = ingest(content, **columns or {})
    places = places_in(places)[0] if places else Places.one_for_each(summary.sensors)
    listed = people_in(people or "device\nnobody").rows
    inputs = TableInputs(
        places=places, settings=VenueSettings(**settings), ingested=summary.of_file("f")
    )
    days = range(stored["time_us"].min() // DAY_US - 1, stored["time_us"].max() // DAY_US + 2)
    screened = screen(stored.cast({"sensor": pl.Categorical}), list(days), inputs)
    days = survey_devices(screened, inputs)
    nobody = pl.Series([], dtype=pl.UInt64)
    lists = DeviceLists(listed.select("device", "visitor"), nobody, count_links(days.lazy()))
    history = days.filter(
        pl.col("device").is_in(in_doubt(days["device"], lists, inputs.settings).implode())
    )
    left_out_as = judge_devices(history, lists, [], inputs.settings)
    device_days = days.with_columns(visitor=lists.visitors_of_rows(days), left_out_as=left_out_as)
    found, _ = find_rows(screened, device_days.filter(IS_ACTIVE), inputs)
    names = dict(zip(places.ids, places.names, strict=True))
    rows = found.select("place_id", "start_us", "end_us").rows()
    stays = [(names[place], start / 1e6, end / 1e6) for place, start, end in rows]
    counts = count_shard(VISITORS.to_frame(), found, device_days).model_dump()
    return sorted(stays, key=lambda stay: stay[1:] + stay[:1]), counts
