"""Work that the coordinator does by the clock. Any gateway may do any of it, even at once."""

from collections.abc import Callable

import sqlalchemy as sa

from footpath.gateway.feeds import flush_pushes
from footpath.gateway.storage.compaction import compact
from footpath.gateway.storage.purges import UNCLEAN, scrub
from footpath.shared.runtime import Runtime
from footpath.shared.tables import parts, pushes


def _flush_pushes(runtime: Runtime) -> None:
    for (venue_id,) in runtime.database.all(sa.select(pushes.c.venue_id).distinct()):
        flush_pushes(runtime, venue_id)


def _finish_purges(runtime: Runtime) -> None:
    for (venue_id,) in runtime.database.all(UNCLEAN.with_only_columns(parts.c.venue_id).distinct()):
        scrub(runtime, venue_id)


# With the seconds between runs.
CHORES: dict[Callable[[Runtime], None], float] = {_flush_pushes: 1, compact: 5, _finish_purges: 5}
