"""Tests that names with no visible character are rejected, and that real ones are not."""

import pytest

from core.errors import BadInputError
from core.text import has_visible_character
from stores import locations
from stores.stations.registration import Registration, register
from tests.support.fixtures import embedded_only

BLANK = ["\u200b", "\u00a0\u2060", "\u3164", "\u2800", "\u00ad\u034f\ufe0f", "\U000e0041", "\u202e"]
VISIBLE = [".", "雹", "آن\u200cماری", "\U0001f636\u200d\U0001f32b\ufe0f", "\u200ba", "\U0001faea"]


def test_only_text_that_shows_something_is_visible():
    assert list(filter(has_visible_character, BLANK + VISIBLE)) == VISIBLE


@embedded_only
async def test_a_site_and_a_station_need_a_visible_name(connections):
    site = locations.site("bay", "Bay", 10, 10, "UTC")
    for name in BLANK:
        with pytest.raises(BadInputError, match="a site's name must be"):
            locations.site("bay", name, 10, 10, "UTC")
        with pytest.raises(BadInputError, match="a station's name"):
            await connections.database.write(register, connections.log, Registration("reef", site, name))
