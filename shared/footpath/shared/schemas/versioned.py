"""The version that stored objects and messages between processes carry."""

from typing import Self

from pydantic import BaseModel, model_validator

from footpath.shared.errors import UnavailableError

FORMAT_VERSION = 2


def check_format(version: int) -> None:
    if version > FORMAT_VERSION:
        raise UnavailableError("This data was written by a newer footpath. Upgrade this one.")


class Versioned(BaseModel):
    """A model that refuses to be read from a format newer than this program's."""

    format: int = FORMAT_VERSION

    @model_validator(mode="after")
    def _check_format(self) -> Self:
        check_format(self.format)
        return self
