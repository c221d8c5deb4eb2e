"""What the gateway and the sessionizer tell each other about the stays table."""

from collections.abc import Container

from pydantic import BaseModel

from footpath.shared.domain.places import Places
from footpath.shared.domain.shards import Shard
from footpath.shared.domain.stay_table import Section
from footpath.shared.schemas.settings import VenueSettings
from footpath.shared.schemas.sightings import IngestSummary
from footpath.shared.schemas.versioned import Versioned


class TableInputs(Versioned):
    """All that stays depend on, as it stood when the venue's latest input had this `number`."""

    number: int = 0
    # Only the settings that concern stays are set.
    settings: VenueSettings = VenueSettings()
    # Sensitive places have no names here.
    places: Places = Places(items=[])
    places_key: str | None = None
    people_key: str | None = None
    ignored_devices_key: str | None = None
    ingested: IngestSummary = IngestSummary()

    @property
    def list_keys(self) -> list[str]:
        """The keys of the people file and of the ignore list, where the venue has them."""
        return [key for key in (self.people_key, self.ignored_devices_key) if key]


class Partition(BaseModel):
    """One object of the table: two weeks of one of its sections, such as the stays."""

    section: Section
    # The partition holds the days for which `day // PERIOD_DAYS` is this.
    period: int
    key: str
    rows: int


class StayTable(Versioned):
    """One state of the table. Its partitions never change: new ones take their place."""

    inputs: TableInputs = TableInputs()
    partitions: list[Partition] = []
    sightings_by_day: dict[int, int] = {}
    # Days in the future, or years from all the others.
    stray_days: list[int] = []
    # An object of LOGIN_LINKS, if any sighting has a login.
    logins_key: str | None = None
    # An object of the daily totals of days whose sightings have expired.
    totals_key: str | None = None

    @property
    def days_heard(self) -> set[int]:
        """The days that have sightings, but for the stray ones."""
        return self.sightings_by_day.keys() - set(self.stray_days)

    def keys(self, section: Section, periods: Container[int] | None = None) -> list[str]:
        """Return the keys of a section's partitions, the oldest first."""
        own = sorted((one.period, one.key) for one in self.partitions if one.section == section)
        return [key for period, key in own if periods is None or period in periods]

    def rows(self, section: Section) -> int:
        return sum(partition.rows for partition in self.partitions if partition.section == section)


class CatchUpSpec(Versioned):
    """A catch-up brings the `old` table up to the new `inputs`. Its stages fill in the rest."""

    old: StayTable
    inputs: TableInputs
    # The number of the venue's last purge, which this catch-up carries out.
    last_purge: int = 0
    surveyed_days: list[int] = []
    survey_tasks: int = 0
    sightings_by_day: dict[int, int] = {}
    stray_days: list[int] = []
    logins_key: str | None = None
    totals_key: str | None = None
    compare_tasks: int = 0
    find_tasks: int = 0


class DaysRequest(Versioned):
    """A task's days and its shard of them, with the parts that hold their sightings."""

    days: list[int]
    shard: Shard
    part_keys: list[str]


class SurveyOutput(Versioned):
    sightings_by_day: dict[int, int]
    device_days: int
    has_logins: bool = False


class LoginsOutput(Versioned):
    logins_key: str | None


class StaleRuns(BaseModel):
    """The stale runs that begin on `first_day`. A run is one visitor's days that are linked."""

    first_day: int
    last_day: int
    sightings: int


class CompareOutput(Versioned):
    runs: list[StaleRuns]
    # The periods in which some rows are to be replaced.
    periods: list[int]
    # An object that lists the stale (visitor, day) pairs, and their number.
    stale_key: str
    stale_rows: int


class MergeRequest(Versioned):
    periods: list[int]
    stale_keys: list[str]


class MergeOutput(Versioned):
    partitions: list[Partition]
