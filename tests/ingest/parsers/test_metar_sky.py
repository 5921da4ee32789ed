import pytest

from tests.ingest.parsers.metar_helpers import reports


def sensors(groups):
    [report] = reports(f"EGLL 271250Z 24012KT {groups}")
    return report.values.sensors or {}


@pytest.mark.parametrize(
    ("groups", "km"),
    [
        ("9999 FEW030", 10),
        ("CAVOK 08/04", 10),
        ("0000 FG", 0),
        ("210V270 4000 1200NE R27L/0600 BR", 4),
        ("9999NDV", 10),
        ("20KM", 20),
        ("10SM", 16.093),
        ("P6SM", 9.656),
        ("1 1/2SM", 2.414),
        ("M1/4SM", 0.402),
        ("1/0SM", None),
        ("//// FEW030", None),
        ("08/04 1013", None),
        ("R27L/0600 TEMPO 0800", None),
    ],
)
def test_visibility_is_the_prevailing_one_in_kilometres(groups, km):
    assert sensors(groups).get("visibility") == km


@pytest.mark.parametrize(
    ("groups", "percent"),
    [
        ("CLR", 0),
        ("FEW030", 19),
        ("SCT010 BKN020 FEW030CB", 75),
        ("VV001", 100),
        ("SCT010 TEMPO OVC005", 44),
        ("CAVOK", None),
        ("NSC", None),
    ],
)
def test_cloud_cover_is_that_of_the_most_extensive_layer(groups, percent):
    assert sensors(groups).get("cloudCover") == percent
