import pytest

from tests.ingest.test_importer import Installation
from tests.support.meteoalarm import area, info, message
from tests.support.official_warnings import collection, document, feature


@pytest.fixture
def installation(tmp_path, monkeypatch, capsys):
    return Installation(tmp_path, monkeypatch, capsys)


def test_the_summary_counts_what_is_past_ignored_and_unreadable(installation):
    body = collection(
        feature("live", "MOZ001"),
        feature("past", "MOZ001", ends="2020-01-01T00:00:00Z"),
        feature("drill", "MOZ001", status="Test"),
        feature("no offset", "MOZ001", ends="2020-01-01T00:00:00"),
    )
    status, output, _ = installation.import_file(body, "--format", "nws")
    assert status == 0
    for line in ("Took 2 warnings, skipped 2", "feature 4: the end is", "no alert: 1.", "not public: 1."):
        assert line in output
    assert "'Wind Advisory' MODERATE" in installation.import_file(body, "--format", "nws", "--dry-run")[1]
    assert installation.import_file(collection(), "--format", "nws")[0] == 0


def test_xml_that_is_unsafe_or_not_cap_is_rejected(installation):
    for body, cause in [
        (b'<!DOCTYPE alert [<!ENTITY a "b">]>' + document("&a;", ""), "DOCTYPE"),
        (b"<a>" * 100, "levels deep"),
        (document("a", "")[:-9], "not XML"),
        (b"<feed/>", "BAROGRAPH_CAP_FEEDS"),
    ]:
        status, _, errors = installation.import_file(body, "--format", "cap")
        assert status == 1
        assert cause in errors


def test_zones_are_set_shown_replaced_and_cleared(installation):
    def zones(*more):
        return installation.run("location", "zones", "EGLL", *more)

    zones("moz001", "029105")
    assert zones()[1] == "029105\toperator\nMOZ001\toperator\n"
    assert zones("FR821")[1] == "FR821\toperator\n"
    assert "no zone's code" in zones("a/b")[2]
    assert zones("--clear")[:2] == (0, "")


def test_a_zone_is_found_by_name_after_a_warning_that_could_be_placed_nowhere(installation):
    def import_message(*args, flags=()):
        return installation.import_file(message("a", info(*args)), "--format", "cap", *flags)[1]

    nowhere = "1 warning could be placed nowhere"
    assert nowhere in import_message("red", area("Liège", "BE4"), flags=["--dry-run"])
    status, _, errors = installation.run("location", "find-zone", "liege")
    assert (status, "no known zone" in errors) == (1, True)

    assert "such as BE4 (Liège)" in import_message("red", area("Liège", "BE4"))
    green, past = import_message("green", area("Namur", "BE5")), import_message("red", "BE6", (-3, -2))
    assert "Green messages, which mean no danger: 1." in green
    assert nowhere not in green + past
    assert installation.run("location", "find-zone", "NAMUR")[1] == "BE5\tNamur\tMet Office\n"
    assert installation.run("location", "find-zone", "zone", "be6")[1] == "BE6\tZone BE6\tMet Office\n"

    installation.run("location", "zones", "EGLL", "BE4")
    assert nowhere not in import_message("red", area("Liège", "BE4"))
