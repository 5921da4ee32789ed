"""Validation of sites, which are the locations created for stations."""

import pytest

from core.errors import BadInputError
from stores import locations


def test_a_site_takes_its_zone_from_its_coordinates_unless_given_one():
    assert locations.site("roof", "Roof", 48.1, 11.6, None).time_zone == "Europe/Berlin"
    assert locations.site("roof", "Roof", 48.1, 11.6, "UTC").time_zone == "UTC"


@pytest.mark.parametrize(
    ("wrong", "complaint"),
    [
        ({"code": "42040"}, "GeoNames"),
        ({"code": "station:x"}, "letters, digits"),
        ({"name": " "}, "name"),
        ({"name": "a\0b"}, "name"),
        ({"latitude": float("nan")}, "latitude"),
        ({"longitude": 181}, "longitude"),
        ({"time_zone": "../../etc"}, "IANA"),
    ],
)
def test_a_bad_site_is_rejected_with_the_reason(wrong, complaint):
    with pytest.raises(BadInputError, match=complaint):
        locations.site(**{"code": "roof", "name": "Roof", "latitude": 0, "longitude": 0} | wrong)
