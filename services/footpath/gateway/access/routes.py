"""The routes that manage keys."""

from footpath.gateway.access import keys
from footpath.gateway.access.guard import TheCaller, guarded_router
from footpath.gateway.web.dependencies import TheRuntime
from footpath.shared.errors import ForbiddenError
from footpath.shared.schemas.api import Key, KeyRequest, NewKey

router = guarded_router("keys", "/v1/keys")


@router.post("", status_code=201)
def create_key(runtime: TheRuntime, wanted: KeyRequest, caller: TheCaller) -> NewKey:
    """Make a key. A key bound to a venue makes keys only for that venue."""
    if caller.venue and wanted.venue != caller.venue:
        raise ForbiddenError(f"This key can only make keys for the venue {caller.venue!r}.")
    return keys.create_key(runtime.database, wanted)


@router.get("")
def list_keys(runtime: TheRuntime, caller: TheCaller) -> list[Key]:
    """The keys, without their secrets."""
    return keys.list_keys(runtime.database, caller.venue)


@router.delete("/{key_id}", status_code=204)
def revoke_key(runtime: TheRuntime, key_id: str, caller: TheCaller) -> None:
    """Revoke a key, at once."""
    keys.revoke_key(runtime.database, key_id, caller.venue)
