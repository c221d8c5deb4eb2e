"""Where things lie in the object store. All that a venue has is under its id."""

from dataclasses import dataclass

from footpath.shared.storage.database import new_id


def new_key(venue_id: str, kind: str, job_id: str = "shared") -> str:
    """Return a key for an object that a database row will point to. Such objects never change."""
    return f"{venue_id}/{kind}/{job_id}-{new_id()}"


def owner_of(key: str) -> str:
    """Return the id of the job that wrote an object, if a job did."""
    return "".join(key.split("/")[2:3]).partition("-")[0]


@dataclass(frozen=True)
class JobFiles:
    """A job's objects. `work` goes when the job ends, `results` when a newer job is published."""

    venue_id: str
    job_id: str

    @property
    def work(self) -> str:
        return f"{self.venue_id}/work/{self.job_id}"

    @property
    def results(self) -> str:
        return f"{self.venue_id}/results/{self.job_id}"

    @property
    def raw(self) -> str:
        return f"{self.work}/raw"

    @property
    def report(self) -> str:
        return f"{self.results}/report.json"

    def model(self, name: str) -> str:
        return f"{self.results}/{name}.npz"

    def shard(self, name: str, shard: int) -> str:
        return f"{self.work}/{name}-{shard}"
