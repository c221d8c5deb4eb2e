"""Keeping the names of sensitive places out of text that was stored before they were marked.

Audiences' rules, named patterns and jobs' errors are stored as they were written, so that they work
again if a place is unmarked. They pass through here whenever they are read.
"""

import re
from collections.abc import Iterable
from difflib import get_close_matches

from footpath.shared.domain.places import Place, Places
from footpath.shared.schemas.audiences import AudienceRule
from footpath.shared.schemas.settings import NamedPattern, PatternOptions, VenueSettings

HIDDEN = "(hidden)"
# How a pattern's name may end when footpath made it, as in "Catering, 12-14h (2)".
_HOURS_OF_PATTERN = re.compile(
    r", (\d+-\d+h|all day|(week(day|end)s? ?)?(mornings|lunchtime|afternoons|evenings|nights)?)"
    r"( \(\d+\))?$"
)
_QUOTED = re.compile(r"(['\"])(?:\\.|[^\\])*?\1")


def _folded(names: Iterable[str]) -> set[str]:
    return {name.casefold() for name in names}


class HiddenNames:
    """The names of sensitive places, and of the categories that have no other places."""

    def __init__(self, places: Places | None) -> None:
        everywhere = places or Places(items=[])
        visible = everywhere.visible
        self.places = _folded(everywhere.names) - _folded(visible.names)
        self.categories = _folded(everywhere.categories) - _folded(visible.categories)
        self._visible = _folded(visible.names + visible.categories)
        self._hidden = (self.places | self.categories) - self._visible

    def covers(self, place: Place) -> bool:
        """Return True if a place from an earlier places file would give a hidden name away."""
        return place.name.casefold() in self.places or place.category.casefold() in self.categories

    def are_in_pattern(self, name: str) -> bool:
        text = _HOURS_OF_PATTERN.sub("", name).casefold()
        found = [hidden for hidden in self._hidden if hidden in text]
        # "Hair Care" may be shown although "Care" may not, so the longest name wins.
        longer = [shown for shown in self._visible if shown in text] if found else []
        options = "|".join(map(re.escape, sorted(found + longer, key=len, reverse=True)))
        return not set(found).isdisjoint(re.findall(rf"(?<!\w)(?:{options})(?!\w)", text))

    def mask_error(self, message: str) -> str:
        """Replace the hidden names that an error quotes, misspelled ones too."""

        def mask(quoted: re.Match[str]) -> str:
            name = quoted[0][1:-1].casefold()
            is_near = name not in self._visible and get_close_matches(name, self._hidden, 1, 0.8)
            return HIDDEN if is_near or self.are_in_pattern(name) else quoted[0]

        return _QUOTED.sub(mask, message)

    def mask_rule(self, rule: AudienceRule) -> AudienceRule:
        """Replace each hidden name with HIDDEN, which matches nobody."""
        masked = {
            "places": [HIDDEN if one.casefold() in self.places else one for one in rule.places],
            "categories": [
                HIDDEN if one.casefold() in self.categories else one for one in rule.categories
            ],
        }
        return self.mask_patterns(rule).model_copy(update=masked)

    def mask_patterns(self, rule: AudienceRule) -> AudienceRule:
        """Do the same for the patterns that a rule gives by name."""
        masked = [
            HIDDEN if not re.fullmatch(r"p\d+", one) and self.are_in_pattern(one) else one
            for one in rule.patterns
        ]
        return rule.model_copy(update={"patterns": masked})

    def strip_settings(self, settings: VenueSettings) -> VenueSettings:
        """Take hidden names out of the named patterns, and drop a pattern that has no other."""
        options = settings.patterns
        named = {
            name: stripped
            for name, pattern in options.named.items()
            if not self.are_in_pattern(name) and (stripped := self._strip_pattern(pattern))
        }
        if named == options.named:
            return settings
        if options.method == "prior" or options.free == 0:
            # Only named patterns were wanted. If none is left, the defaults apply.
            options = options.model_copy(update={"count": None}) if named else PatternOptions()
        return settings.model_copy(update={"patterns": options.model_copy(update={"named": named})})

    def _strip_pattern(self, pattern: NamedPattern) -> NamedPattern | None:
        places = [one for one in pattern.places if one.casefold() not in self.places]
        categories = [one for one in pattern.categories if one.casefold() not in self.categories]
        if (pattern.places or pattern.categories) and not (places or categories):
            return None
        return pattern.model_copy(update={"places": places, "categories": categories})
