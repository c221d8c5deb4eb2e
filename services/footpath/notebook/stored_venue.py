"""The venue of an analysis whose stack has stopped. It is held in memory, to answer questions."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from footpath.shared.schemas.footfall import Footfall, FootfallQuery
from footpath.shared.settings import read_settings
lazy from footpath.gateway.figures.footfall import footfall
lazy from footpath.gateway.migrations.upgrade import open_database
lazy from footpath.gateway.stays.history import current_history
lazy from footpath.gateway.venues.records import find_venue
lazy from footpath.shared.runtime import Runtime


@dataclass
class StoredVenue:
    # The files of the stack's data folder, but for the sightings.
    files: dict[Path, bytes]

    @classmethod
    def read(cls, folder: Path) -> StoredVenue:
        paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
        return cls(
            {path: (folder / path).read_bytes() for path in paths if "sightings" not in path.parts}
        )

    def footfall(self, query: FootfallQuery) -> Footfall:
        """Answer with the gateway's own queries, on a copy of the folder that is then deleted."""
        with tempfile.TemporaryDirectory(prefix="footpath-") as folder:
            for path, content in self.files.items():
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_bytes(content)
            settings = read_settings(data_dir=folder, database_url=None, store_url=None)
            runtime = Runtime(settings, open_database(settings))
            try:
                return footfall(
                    current_history(runtime, find_venue(runtime.database, "venue")), query
                )
            finally:
                runtime.database.engine.dispose()
