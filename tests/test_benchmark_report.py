"""Tests of the code that writes the benchmark table and chart into docs/performance.md."""

from xml.etree import ElementTree

import msgspec
import pytest

from benchmarks import report
from benchmarks.results import Result, Run
from benchmarks.support.formatting import format_number


def test_the_report_replaces_the_marked_section_and_shows_missed_targets_and_missing_runs(tmp_path):
    results = [
        Result("Reads <warm>", "a second", 12_345.6, "at least 60%", False, "A | B", 24_691.2),
        Result("Lost", "readings", 0, "none", True),
    ]
    (tmp_path / "hot_read.json").write_bytes(msgspec.json.encode(Run(2, 0.1, results)))
    page = tmp_path / "page.md"
    page.write_text(f"Before\n{report.START}\nOutdated\n{report.END}\nAfter\n")

    report.write(tmp_path, page)
    text = page.read_text()
    report.write(tmp_path, page)

    assert page.read_text() == text
    assert (text[:7], text[-6:], "Outdated" in text) == ("Before\n", "After\n", False)
    assert r"| 12,346 a second | A \| B | 24,691 | 0.5 | at least 60% | **missed** |" in text
    assert "| Lost | 0 readings |  |  |  | none | met |" in text
    assert "Not yet run: `uncached`" in text
    chart_texts = set(ElementTree.parse(tmp_path / "page.svg").getroot().itertext())
    assert {"Reads <warm> (a second)", "0.5×, missed"} <= chart_texts


def test_a_page_without_markers_is_left_alone(tmp_path):
    (page := tmp_path / "page.md").write_text("Prose")
    with pytest.raises(SystemExit, match="to hold the table"):
        report.write(tmp_path, page)
    assert page.read_text() == "Prose"


def test_the_page_has_a_section_for_every_benchmark():
    assert {f"### {name}" for name in report.CASES} <= {*report.PAGE.read_text().splitlines()}


def test_numbers_have_three_digits_and_no_exponent():
    assert [*map(format_number, [0, 0.000_012, 1.2345, 10, 99.96, 1e6])] == [
        "0",
        "0.000012",
        "1.23",
        "10",
        "100",
        "1,000,000",
    ]
