"""The client. A method is one route, or a loop over one."""

import datetime as dt
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import httpx

from footpath.shared.errors import DiskFullError, FootpathError, UnavailableError
from footpath.shared.schemas.api import (
    Batch,
    Changes,
    Customer,
    IgnoredDevicesReceipt,
    Job,
    PeopleReceipt,
    PlacesReceipt,
    ResultFile,
    SightingsReceipt,
    Upload,
    Venue,
)
from footpath.shared.schemas.audiences import Audience
from footpath.shared.schemas.footfall import Footfall
from footpath.shared.schemas.reasons import CustomerReasons

File = str | Path | bytes
Day = dt.date | str | None
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
# How long waiting for a job or an upload rides out a gateway that does not answer.
_PATIENCE_SECONDS = 60


class ApiError(FootpathError):
    """The gateway's refusal. The message is the problem's `detail`."""

    def __init__(self, response: httpx.Response) -> None:
        self.status = response.status_code
        is_problem = response.headers.get("content-type") == "application/problem+json"
        plain = f"{response.url} answered {response.status_code} {response.reason_phrase}."
        super().__init__(response.json()["detail"] if is_problem else plain)


class Client:
    def __init__(self, url: str, api_key: str, timeout_seconds: float = 600) -> None:
        self.http = httpx.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {api_key}"},
            timeout=httpx.Timeout(timeout_seconds, connect=10),
            # Data for this machine must not go to a proxy.
            trust_env=httpx.URL(url).host not in _LOOPBACK,
            # SSL_CERT_FILE counts even then.
            verify=httpx.create_ssl_context(),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.http.close()

    @contextmanager
    def stream(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        try:
            with self.http.stream(method, path, **options) as response:
                if not response.is_success:
                    response.read()
                    raise ApiError(response)
                yield response
        except httpx.TransportError as error:
            raise UnavailableError(
                f"Cannot reach footpath at {self.http.base_url}: {error}"
            ) from None

    def call(self, method: str, path: str, **options: Any) -> Any:
        """Call any route, and return its JSON or None. `options` are those of httpx."""
        with self.stream(method, path, **options) as response:
            return response.json() if response.read() else None

    def venue(self, name: str) -> VenueClient:
        return VenueClient(self, name)

    def job(self, job_id: str) -> Job:
        return Job(**self.call("GET", f"/v1/jobs/{_segment(job_id)}"))

    def cancel(self, job_id: str) -> Job:
        return Job(**self.call("POST", f"/v1/jobs/{_segment(job_id)}/cancel"))

    def wait(self, job: Job, on_progress: Callable[[Job], object] = id) -> Job:
        """Return the job once it has ended, in whatever status."""
        for state in self.polling(f"/v1/jobs/{job.id}"):
            on_progress(job := Job(**state))
            if job.finished_at:
                break
        return job

    def polling(self, path: str) -> Iterator[Any]:
        """Yield a resource again and again: every second, and as soon as it has ended."""
        began = answered = time.monotonic()
        while True:
            asked = time.monotonic()
            try:
                yield self.call("GET", path, headers={"Prefer": "wait=1"})
                answered = time.monotonic()
            except FootpathError as error:
                may_pass = error.status >= 500 and error.status != DiskFullError.status
                if not may_pass or time.monotonic() - answered > _PATIENCE_SECONDS:
                    raise
            # A proxy may drop the header. The pause then grows with the wait, up to a second.
            interval = min(0.05 + (asked - began) / 3, 1)
            time.sleep(max(asked + interval - time.monotonic(), 0))


class VenueClient:
    def __init__(self, client: Client, name: str) -> None:
        self.client = client
        self.path = f"/v1/venues/{_segment(name)}"

    def call(self, method: str, path: str = "", **options: Any) -> Any:
        """Call any route under the venue."""
        return self.client.call(method, self.path + path, **options)

    def configure(self, settings: Mapping[str, Any] | None = None) -> Venue:
        """Create the venue, or change the given keys of its venue.toml."""
        return Venue(**self.call("PUT", json=dict(settings or {})))

    def replace_settings(self, settings: Mapping[str, Any], *, confirm: bool = False) -> Venue:
        """Create the venue, or give it a whole venue.toml: keys that are left out are reset."""
        query = {"replace": True, "confirm": confirm}
        return Venue(**self.call("PUT", json=dict(settings), params=query))

    def put_places(self, file: File, *, confirm: bool = False) -> PlacesReceipt:
        return PlacesReceipt(**self._send("PUT", "/places", file, confirm=confirm))

    def put_people(self, file: File, *, confirm: bool = False) -> PeopleReceipt:
        return PeopleReceipt(**self._send("PUT", "/people", file, confirm=confirm))

    def put_ignored_devices(self, file: File, *, confirm: bool = False) -> IgnoredDevicesReceipt:
        return IgnoredDevicesReceipt(**self._send("PUT", "/ignored-devices", file, confirm=confirm))

    def wait_until_up_to_date(self) -> Venue:
        """Return the venue once it is up to date, or has a `problem` that prevents that."""
        for state in self.client.polling(self.path):
            venue = Venue(**state)
            if venue.up_to_date or venue.problem:
                break
        return venue

    def patch_people(self, file: File) -> PeopleReceipt:
        return PeopleReceipt(**self._send("PATCH", "/people", file))

    def upload(
        self,
        file: File,
        filename: str | None = None,
        sensor: str | None = None,
        *,
        folder: str | None = None,
    ) -> Upload:
        """Send sightings. If they name no sensor, it is `sensor`, or else `folder`."""
        filename = filename or (None if isinstance(file, bytes) else Path(file).name)
        names = {"filename": filename, "sensor": sensor, "folder": folder}
        return Upload(**self._send("POST", "/sightings", file, **names))

    def inspect(self, file: File, sensor: str | None = None) -> SightingsReceipt:
        """Return how a file of sightings would be read. Nothing is stored."""
        return SightingsReceipt(**self._send("POST", "/inspect", file, sensor=sensor))

    def wait_until_read(
        self, upload: Upload, on_progress: Callable[[Upload], object] = id
    ) -> Upload:
        for state in self.client.polling(f"{self.path}/uploads/{upload.id}"):
            on_progress(upload := Upload(**state))
            if upload.status != "ingesting":
                break
        return upload

    def start_job(self, *, compare: bool = False, idempotency_key: str | None = None) -> Job:
        headers = _given(**{"Idempotency-Key": idempotency_key})
        return Job(**self.call("POST", "/jobs", params={"compare": compare}, headers=headers))

    def changes(self, cursor: str | None = None, limit: int = 1000) -> Changes:
        query = _given(cursor=cursor, limit=limit)
        with self.client.stream("GET", f"{self.path}/predictions", params=query) as response:
            return Changes.model_validate_json(response.read())

    def customer(self, customer_id: str) -> Customer:
        return Customer(**self.call("GET", f"/customers/{_segment(customer_id)}"))

    def reasons(self, customer_id: str) -> CustomerReasons:
        return CustomerReasons(**self.call("GET", f"/customers/{_segment(customer_id)}/reasons"))

    def customers(self, customer_ids: Sequence[str]) -> Batch:
        return Batch(
            **self.call("POST", "/customers/lookup", json={"customer_ids": list(customer_ids)})
        )

    def footfall(self, from_: Day = None, to: Day = None, **query: Any) -> Footfall:
        """Return the figures of these dates. `query` has `by`, `compare` and the filters."""
        return Footfall(
            **self.call("GET", "/footfall", params=_given(**{"from": from_, "to": to} | query))
        )

    def erase(self, customer_id: str) -> None:
        self.call("DELETE", "/customers", params={"id": customer_id})

    def save_audience(self, name: str, rule: Mapping[str, Any]) -> Audience:
        return Audience(**self.call("PUT", f"/audiences/{_segment(name)}", json=dict(rule)))

    def export_audience(self, name: str, target: str | Path) -> None:
        """Save the members, as JSON Lines if the target ends in .jsonl and otherwise as CSV."""
        suffix = "jsonl" if str(target).endswith(".jsonl") else "csv"
        self._save(f"/audiences/{_segment(name)}/members.{suffix}", Path(target))

    def download(self, name: ResultFile, target: str | Path) -> None:
        self._save(f"/results/{name}", Path(target))

    def _send(self, method: str, path: str, file: File, **query: Any) -> Any:
        content = file if isinstance(file, bytes) else _blocks(Path(file))
        return self.call(method, path, content=content, params=_given(**query))

    def _save(self, path: str, target: Path) -> None:
        with self.client.stream("GET", self.path + path) as response, target.open("wb") as file:
            file.writelines(response.iter_bytes())


def _blocks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            yield block


def _given(**query: Any) -> dict[str, Any]:
    return {name: value for name, value in query.items() if value is not None}


def _segment(text: str) -> str:
    # A bare . or .. would be taken for a step in the path.
    return text.replace(".", "%2E") if text in (".", "..") else quote(text, safe="")
