import pytest

from footpath.gateway.venues.hidden_names import HiddenNames
from footpath.shared.domain.places import Place, Places
from footpath.shared.schemas.settings import VenueSettings

PLACES = Places(
    items=[
        Place(name="Salon", category="Hair Care", sensors=["a"]),
        Place(name="St Mary's (IVF)", category="Care", sensors=["b"], sensitive=True),
        Place(name="12", category="Hair Care", sensors=["c"], sensitive=True),
    ]
)


@pytest.mark.parametrize(
    ("pattern", "is_hidden"),
    [
        ("Care, 10-11h", True),
        ("Hair Care and Care, all day (2)", True),
        ("Hair Care (St Mary's (IVF)), 9-12h", True),
        ("Hair Care (12), 9-11h", True),
        ("St Mary's (IVF), weekday mornings", True),
        ("12 and Salon", True),
        ("Hair Care, weekends", False),
        ("Hair Care, 12-14h", False),
        ("Hair Care (Salon), all day (12)", False),
        ("Hair Care and Hair Care, 1-2h", False),
    ],
)
def test_a_patterns_name_is_hidden_only_if_it_speaks_of_a_hidden_place(pattern, is_hidden):
    assert HiddenNames(PLACES).are_in_pattern(pattern) == is_hidden


def test_an_error_loses_only_the_hidden_names_that_it_quotes():
    error = """The pattern 'careful' names "st marys (ivf)". The nearest is "St Mary's (IVF)"."""
    masked = "The pattern 'careful' names (hidden). The nearest is (hidden)."
    assert HiddenNames(PLACES).mask_error(error) == masked


@pytest.mark.parametrize("options", [{}, {"free": 0}, {"count": 2}, {"method": "prior"}])
@pytest.mark.parametrize("others", [[], ["Salon"]])
def test_settings_stay_valid_without_their_hidden_places(options, others):
    named = {"first": {"categories": ["care"]}, "second": {"places": ["12", *others]}}
    settings = VenueSettings(timezone="UTC", patterns={"named": named, **options})
    stripped = VenueSettings(**HiddenNames(PLACES).strip_settings(settings).model_dump())
    left = {name: pattern.places for name, pattern in stripped.patterns.named.items()}
    assert left == ({"second": others} if others else {})
