from collections import defaultdict

import pytest

from ingest.parsers.cap import read_cap
from ingest.parsers.nws import read_nws
from tests.support.external_data import shared_path
from tests.support.meteoalarm import area, info, message, parsed


@pytest.mark.parametrize(
    ("description", "codes", "names"),
    [
        ("Ibiza, Formentera (Balears)", ["ES1"], ["Ibiza, Formentera (Balears)"]),
        ("Uusimaa, Satakunta", ["FI1", "FI2"], ["Uusimaa", "Satakunta"]),
        ("Zlínský kraj (Zlín, Vsetín)", ["CZ1", "CZ2"], ["Zlín", "Vsetín"]),
        ("Kreis\n  Göttingen", ["DE1", "DE2"], ["Kreis Göttingen"] * 2),
        ("Uusimaa, Satakunta", ["FI1", "FI2", "FI3"], []),
        ("", ["FI1"], []),
    ],
)
def test_a_description_is_matched_with_its_codes(description, codes, names):
    [warning] = parsed("a", info("green", area(description, *codes)))
    assert [(zone.code, *zone.names) for zone in warning.zones] == list(zip(codes, names, strict=False))


def test_the_preferred_language_comes_first():
    names = {"nl-BE": "Luik", "fr-BE": "Liège", "de-DE": "Lüttich", "en-GB": "Liège"}
    body = message("a", *(info("red", area(name, "BE4"), language=tag) for tag, name in names.items()))
    assert read_cap(body, ["de"])[0].zones == [("BE4", ("Lüttich", "Luik", "Liège"), "Met Office")]


def test_real_cap_files_name_the_zones_of_their_main_scheme():
    def names(file):
        [warning] = read_cap(shared_path(f"weather/alerts/{file}").read_bytes(), ["en"])
        return {zone.code: zone.names[0] for zone in warning.zones}

    assert names("cap-meteofrance-multi-area.xml")["FR623"] == "Haute Garonne"
    assert list(names("cap-dwd-update.xml").values()) == ["Gemeinde Hohendubrau"]
    nws = names("cap-nws-special-statement.xml")
    assert (len(nws), nws["FORECAST:MDZ024"]) == (4, "Inland Worcester, MD")
    assert names("cap-mowas-cancel.xml") == {}


def test_every_real_nws_warning_gives_a_zone_the_same_name():
    names = defaultdict(set)
    for warning in read_nws(shared_path("weather/alerts/nws-active-2025-03-17-a.json").read_bytes()):
        for zone in warning.zones:
            names[zone.code].update(zone.names)
    assert len(names) > 1000
    assert {code: found for code, found in names.items() if len(found) > 1} == {}
