"""A process's connections to the database, the store and the queue."""

from functools import cache, cached_property

from celery import Celery

from footpath.shared.celery_app import create_celery
from footpath.shared.database import open_database
from footpath.shared.pseudonyms import Pseudonyms, load_secret
from footpath.shared.settings import Settings, read_settings
from footpath.shared.store import FolderStore, Store


class Runtime:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = open_database(settings)
        self.secret = load_secret(settings, self.database)
        self.store: Store = FolderStore(settings.local("objects"))

    @cached_property
    def celery(self) -> Celery:
        return create_celery(self.settings)

    def pseudonyms(self, venue_id: str) -> Pseudonyms:
        return Pseudonyms(self.secret, venue_id)


@cache
def get_runtime() -> Runtime:
    return Runtime(read_settings())
