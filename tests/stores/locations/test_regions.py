"""Recognizing countries and regions in search text, and giving each town and airport its region."""

import airportsdata
import pytest

from stores.locations import gazetteer, region_names
from stores.locations.names import normalize
from stores.locations.region_assignment import airport_regions, town_regions
from stores.locations.regions import Area, areas_named, areas_starting_with


def labels(areas):
    """Describes each area by its country and its shortest region, which is the one without a district."""
    return [(area.country, area.regions and min(area.regions, key=len)) for area in areas]


@pytest.fixture(scope="module")
def towns():
    return gazetteer.read_towns(1000)


@pytest.mark.parametrize(
    ("country", "texts"),
    [
        ("US", ["United States", "USA", "U.S.A.", "us", "United States of America"]),
        ("GB", ["UK", "Great Britain", "GBR"]),
        ("NL", ["Holland", "Netherlands", "The Netherlands"]),
        ("CZ", ["Czechia", "Czech Republic"]),
        ("KR", ["South Korea"]),
        ("CI", ["Ivory Coast", "Côte d'Ivoire"]),
        ("LC", ["St. Lucia"]),
    ],
)
def test_a_country_is_known_by_its_names_and_codes(country, texts):
    assert {areas_named(normalize(text))[0] for text in texts} == {Area(country, None)}


@pytest.mark.parametrize(
    ("region", "texts"),
    [
        (("US", "Oregon"), ["Oregon", "OR", "Oregon, USA"]),
        (("US", "District of Columbia"), ["DC", "D.C."]),
        (("CA", "Ontario"), ["ON", "ON Canada"]),
        (("AU", "New South Wales"), ["NSW"]),
        (("DE", "Bavaria"), ["Bavaria", "Bayern"]),
        (("DE", "State of Berlin"), ["Berlin"]),
        (("ES", "Catalonia"), ["Catalunya", "Cataluña"]),
        (("GB", "Essex, England"), ["Essex", "Essex, England", "Essex, England, UK", "Essex UK"]),
    ],
)
def test_a_region_is_known_by_its_names_and_abbreviations(region, texts):
    for text in texts:
        assert region in labels(areas_named(normalize(text))), text


def test_ambiguous_text_names_several_areas_until_a_country_follows_it():
    assert labels(areas_named("georgia")) == [("GE", None), ("US", "Georgia")]
    assert {("CA", None), ("US", "California")} <= set(labels(areas_named("ca")))
    assert labels(areas_named("ca usa")) == [("US", "California")]
    assert areas_named("oregon france") == areas_named("") == areas_named("usa usa") == []


def test_an_unfinished_name_finds_the_areas_that_start_with_it():
    assert ("US", "Oregon") in labels(areas_starting_with("ore"))
    assert labels(areas_starting_with("oregon uni")) == [("US", "Oregon")]
    assert areas_starting_with("fran")[0] == Area("FR", None)
    assert ("US", "Maine") in labels(areas_starting_with("m"))
    assert areas_starting_with("") == []


def test_towns_with_the_same_name_in_one_region_are_told_apart_by_district(towns):
    regions = town_regions(towns)
    newports = [
        regions[town.geonameid] for town in towns if (town.name, town.countrycode) == ("Newport", "GB")
    ]
    assert newports[:3] == ["Wales", "England", "Telford and Wrekin, England"]
    assert len(set(newports)) == len(newports) > 3


def test_every_town_is_in_an_area_that_its_region_names(towns):
    regions = town_regions(towns)
    for country, region in {(town.countrycode, regions[town.geonameid]) for town in towns}:
        areas = [area for area in areas_named(normalize(region)) if area.country == country]
        assert any(area.regions is None or region in area.regions for area in areas), (country, region)


def test_without_the_downloaded_names_every_location_still_has_a_region(towns, monkeypatch, tmp_path):
    monkeypatch.setattr(region_names, "FOLDER", tmp_path)
    regions = town_regions(towns)
    assert (regions[2643743], regions[5746545]) == ("United Kingdom", "Oregon")
    airports = airportsdata.load()
    assert airport_regions([airports["EDDM"]], towns[:1000]) == {"EDDM": airports["EDDM"]["subd"]}
