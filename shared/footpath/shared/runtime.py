"""A process's connections to the database, the store and the queue."""

from functools import cached_property, partial

from celery import Celery

from footpath.shared.domain.pseudonyms import Pseudonyms, load_secret
from footpath.shared.errors import UnavailableError
from footpath.shared.settings import Settings
from footpath.shared.storage.database import Database
from footpath.shared.storage.folder_store import FolderStore
from footpath.shared.storage.store import Store
from footpath.shared.storage.stored_devices import find_stored_devices
from footpath.shared.tasks.celery_app import create_celery
lazy from footpath.shared.storage.s3_store import S3Store


def _open_store(settings: Settings) -> Store:
    if not settings.store_url:
        return FolderStore(settings.local("objects"))
    store = S3Store(settings.store_url)
    try:
        store.check()
    except OSError as error:
        raise UnavailableError(f"Cannot use the store {settings.store_url}: {error}") from None
    return store


class Runtime:
    def __init__(self, settings: Settings, database: Database) -> None:
        """The database's schema must be up to date."""
        self.settings, self.database = settings, database
        self.secret = load_secret(settings, self.database)
        self.store = _open_store(settings)

    @cached_property
    def celery(self) -> Celery:
        return create_celery(self.settings)

    def pseudonyms(self, venue_id: str) -> Pseudonyms:
        find_stored = partial(find_stored_devices, self.database, self.store, venue_id)
        return Pseudonyms(self.secret, venue_id, find_stored)
