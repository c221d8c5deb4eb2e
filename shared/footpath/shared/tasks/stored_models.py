"""The models that a job stores, for its own scoring and for rescorings after it."""

from typing import Any

from pydantic import BaseModel, RootModel

from footpath.shared.domain.stays import attribute_id
from footpath.shared.schemas.report import AttributeModel
from footpath.shared.storage.array_trees import flattened, nested
from footpath.shared.storage.layout import JobFiles
from footpath.shared.storage.store import Store


class PatternFacts(BaseModel):
    """What is stored of the patterns, beside their arrays `places` and `times`."""

    names: list[str]
    # How many of them, from the first, the settings named.
    named: int
    place_names: list[str]


_AttributeModels = RootModel[dict[str, AttributeModel]]


def save_attribute_models(
    store: Store, files: JobFiles, models: dict[str, AttributeModel], arrays: dict[str, Any]
) -> None:
    """Store each attribute's facts by its name, and its arrays by its id under "models"."""
    store.put_arrays(files.model("attributes"), flattened(arrays), _AttributeModels(models))


def load_attribute_models(
    store: Store, files: JobFiles
) -> tuple[dict[str, AttributeModel], dict[str, Any]]:
    stored = store.get_arrays(files.model("attributes"))
    models, arrays = _AttributeModels(stored.facts).root, nested(stored.arrays)
    if stored.format == 1 and arrays:
        arrays["models"] = migrate_from_positions(arrays["models"], list(models))
    return models, arrays


def migrate_from_positions(by_position: dict[str, Any], attributes: list[str]) -> dict[str, Any]:
    """Key a table by the attributes' ids. Format 1 keyed it by their positions."""
    return {attribute_id(attributes[int(key)]): value for key, value in by_position.items()}
