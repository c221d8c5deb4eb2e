"""Keeping one venue's fault from holding up the upkeep of the others."""

import logging
from contextlib import AbstractContextManager

from footpath.shared.logs import logging_failure

log = logging.getLogger(__name__)


def isolated(chore: str, venue_id: str) -> AbstractContextManager[None]:
    """Log a fault in the block and go on. The chore's next run tries the venue again."""
    return logging_failure(log, chore=chore, venue_id=venue_id)
