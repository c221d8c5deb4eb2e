"""Settings of a deployment, read from FOOTPATH_* environment variables."""

from pathlib import Path
from typing import Any

from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from footpath.shared.errors import InputError, validated


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="FOOTPATH_", env_ignore_empty=True)

    data_dir: Path = Path("~/.footpath")
    broker_url: str | None = None
    database_url: str | None = None
    store_url: str | None = None
    secret: SecretStr | None = Field(None, min_length=16)
    queue_prefix: str = ""
    path_prefix: str = Field("", pattern=r"^(/[A-Za-z0-9_~-][A-Za-z0-9._~-]*)*$")
    heartbeat_file: Path | None = None
    log_level: str = Field("info", pattern="^(debug|info|warning|error)$")

    concurrency: int = Field(2, ge=1)
    lease_seconds: float = Field(20, gt=0)
    shard_sightings: int = Field(2_500_000, ge=1)
    piece_bytes: int = Field(32 << 20, ge=1024)
    requests_per_minute: int = Field(120_000, ge=1)

    def local(self, name: str) -> Path:
        """Return a path in the data folder, which is made for its owner only on first use."""
        folder = self.data_dir.expanduser().resolve()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder / name


def read_settings(**overrides: Any) -> Settings:
    try:
        return validated(Settings, overrides)
    except InputError as error:
        raise InputError(f"A FOOTPATH_* variable is wrong. {error}") from None
