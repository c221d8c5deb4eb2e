"""The models that a job stores, for its own scoring and for rescorings after it."""

import hashlib
from typing import Any

from pydantic import BaseModel, RootModel

from footpath.shared.domain.stays import attribute_id
from footpath.shared.schemas.report import AttributeModel
from footpath.shared.storage.array_trees import flattened, nested
from footpath.shared.storage.layout import JobFiles
from footpath.shared.storage.store import Store


class PatternFacts(BaseModel):
    """What is stored of the patterns, beside their arrays."""

    names: list[str] = []
    # A pattern keeps its id from job to job. No id is given twice.
    ids: list[str] = []
    last_number: int = 0
    # How many of them, from the first, the settings named.
    named: int = 0
    place_names: list[str] = []
    # By the id of a pattern that has divided: those of the patterns that now stand for it.
    parts: dict[str, list[str]] = {}
    # Audiences of format 1 name their patterns. These are the ids, by a digest of those names.
    first_ids: dict[str, str] = {}

    def id_first_named(self, name: str) -> str | None:
        return self.first_ids.get(_digest(name))


def _digest(name: str) -> str:
    """Return what is kept of a pattern's name, which may speak of a place that is later hidden."""
    return hashlib.sha256(name.casefold().encode()).hexdigest()[:16]


def ids_by_position(count: int) -> list[str]:
    """Return the ids of patterns of format 1, which had none."""
    return [f"p{number}" for number in range(1, count + 1)]


def load_patterns(store: Store, files: JobFiles) -> tuple[PatternFacts, dict[str, Any]]:
    stored = store.get_arrays(files.model("patterns"))
    facts = PatternFacts(**stored.facts)
    if facts.names and not facts.ids:
        facts.ids, facts.last_number = ids_by_position(len(facts.names)), len(facts.names)
        facts.first_ids = dict(zip(map(_digest, facts.names), facts.ids, strict=True))
    return facts, stored.arrays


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
