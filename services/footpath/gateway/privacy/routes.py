"""The routes for people's rights, and the audit log."""

from typing import Annotated

from fastapi import Query
from fastapi.concurrency import run_in_threadpool

from footpath.gateway.access import audit
from footpath.gateway.access.guard import TheCaller, guarded_router
from footpath.gateway.access.keys import Caller
from footpath.gateway.privacy import customer_export, erasure
from footpath.gateway.upkeep.sweep import VENUE_DELETED
from footpath.gateway.venues.dependencies import TheVenue
from footpath.gateway.venues.records import find_venue
from footpath.gateway.web.dependencies import TheRuntime
from footpath.gateway.web.paging import Before, Limit
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.api import AuditEntry, CustomerExport, CustomerRecord, OptOut
from footpath.shared.schemas.settings import Name
from footpath.shared.storage.database import Row

router = guarded_router("privacy", "/v1")
# Browsers and many clients resolve an id such as `..` in a path before they send it.
CustomerId = Annotated[Name, Query(alias="id", description="Any id, even `.` or `..`.")]


async def _erase(runtime: Runtime, venue: Row, caller: Caller, action: str, **whom: str) -> None:
    who = await run_in_threadpool(erasure.erase, runtime, venue, **whom)
    await run_in_threadpool(audit.record, runtime.database, caller, venue, action, who)
    await erasure.finish_erasure(runtime, venue)


@router.delete("/venues/{venue}/customers/{customer_id:text}", status_code=204)
async def erase_customer(
    runtime: TheRuntime, venue: TheVenue, caller: TheCaller, customer_id: str
) -> None:
    """Erase a customer. Their devices and their rows in people files are skipped from now on."""
    await _erase(runtime, venue, caller, "erase customer", customer_id=customer_id)


@router.delete("/venues/{venue}/customers", status_code=204)
async def erase_customer_by_query(
    runtime: TheRuntime,
    venue: TheVenue,
    caller: TheCaller,
    ids: Annotated[list[Name], Query(alias="id", max_length=1)],
) -> None:
    """Erase one customer, whose id is in the query."""
    await _erase(runtime, venue, caller, "erase customer", customer_id=ids[0])


@router.post("/venues/{venue}/opt-outs", status_code=204)
async def opt_out(runtime: TheRuntime, venue: TheVenue, caller: TheCaller, wish: OptOut) -> None:
    """Erase a device or a login, and whoever it belongs to, and ignore it from now on."""
    await _erase(runtime, venue, caller, "opt out", **wish.model_dump(exclude_none=True))


@router.get("/venues/{venue}/customer-exports/{customer_id:text}")
def export_customer(
    runtime: TheRuntime, venue: TheVenue, caller: TheCaller, customer_id: str
) -> CustomerExport:
    """All that is held on one customer."""
    held = customer_export.export_customer(runtime, venue, customer_id)
    audit.record(runtime.database, caller, venue, "export customer", held.pseudonym)
    return held


@router.get("/venues/{venue}/customer-exports")
def export_customer_by_query(
    runtime: TheRuntime, venue: TheVenue, caller: TheCaller, customer_id: CustomerId
) -> CustomerExport:
    """All that is held on one customer, whose id is in the query."""
    return export_customer(runtime, venue, caller, customer_id)


@router.get("/venues/{venue}/customer-records")
def find_customer_record(
    runtime: TheRuntime, venue: TheVenue, customer_id: CustomerId
) -> CustomerRecord:
    """Whether anything is held on a customer, even one who has no predictions."""
    return customer_export.describe_record(runtime, venue, customer_id)


@router.delete("/venues/{venue}", status_code=204)
def delete_venue(runtime: TheRuntime, venue: TheVenue, caller: TheCaller) -> None:
    """Delete a venue with all its data, and the keys bound to it."""
    audit.record(runtime.database, caller, venue, VENUE_DELETED)
    erasure.delete_venue(runtime, venue)


@router.get("/audit")
def list_audit(
    runtime: TheRuntime, caller: TheCaller, before: Before = None, limit: Limit = 100
) -> list[AuditEntry]:
    """Exports and erasures, newest first."""
    database = runtime.database
    return audit.list_entries(
        database, find_venue(database, caller.venue) if caller.venue else None, before, limit
    )
