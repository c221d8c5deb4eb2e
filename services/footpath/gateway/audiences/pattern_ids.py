"""Patterns in audiences' rules. A rule may name them, and is saved with their lasting ids."""

from footpath.gateway.predictions.published import Published
from footpath.gateway.venues.hidden_names import HIDDEN
from footpath.shared.errors import InputError
from footpath.shared.schemas.audiences import AudienceRule
from footpath.shared.storage.layout import JobFiles
from footpath.shared.tasks.stored_models import PatternFacts, load_patterns


def _facts(published: Published) -> PatternFacts:
    files = JobFiles(published.venue.id, published.venue.result_job_id)
    return load_patterns(published.runtime.store, files)[0]


def with_pattern_ids(published: Published, rule: AudienceRule) -> AudienceRule:
    """Return a new rule with ids for its patterns, or raise if the venue never had one of them."""
    if not rule.patterns:
        return rule
    patterns, facts = published.report.patterns, _facts(published)
    known = {one.name.casefold(): one.id for one in patterns}
    known |= {f"p{number}": f"p{number}" for number in range(1, facts.last_number + 1)}
    known[HIDDEN] = HIDDEN
    ids = []
    for given in rule.patterns:
        if not (found := known.get(given.casefold()) or facts.id_first_named(given)):
            options = ", ".join(f"{one.id} ({one.name!r})" for one in patterns[:20]) or "none"
            raise InputError(f"The results have no pattern {given!r}. They have: {options}.")
        ids.append(found)
    return rule.model_copy(update={"patterns": list(dict.fromkeys(ids))})


def current_names(published: Published, rule: AudienceRule) -> dict[str, list[str]]:
    """Return the names now of each of a saved rule's patterns.

    There are several if it has divided, and none if it has gone.
    """
    if not rule.patterns:
        return {}
    names, facts = {one.id: one.name for one in published.report.patterns}, _facts(published)
    ids = {saved: facts.id_first_named(saved) or saved for saved in rule.patterns}
    return {
        saved: [names[part] for part in facts.parts.get(one, [one]) if part in names]
        for saved, one in ids.items()
    }


def notes_on_patterns(published: Published, rule: AudienceRule) -> list[str]:
    notes = []
    for saved, names in current_names(published, rule).items():
        if not names:
            notes.append(f"The pattern {saved!r} no longer shows up, so it matches nobody.")
        elif names[1:]:
            parts = ", ".join(map(repr, names))
            notes.append(f"The pattern {saved!r} has divided, and now stands for {parts}.")
    return notes
