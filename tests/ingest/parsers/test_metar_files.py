from itertools import count, islice

import pytest

from core.clock import rfc3339
from core.errors import BadInputError
from ingest.parsers.metar import Month, read_metars
from tests.ingest.parsers.metar_helpers import RECEIVED, reports
from tests.support.history import at

LONDON = "EGLL 272150Z 24012KT 9999 BKN028 08/04 Q0992"
DENVER = "KDEN 272153Z 27015KT 10SM CLR M02/M07 A3012 RMK AO2 SLP191"
WRAPPED = DENVER.replace(" SLP", "\n     SLP")
CACHE = (
    "raw_text,station_id,observation_time,temp_c,metar_type\n"
    "{},EGLL,2025-01-27T21:50:00Z,99,METAR\n{},KDEN,2025-01-27T21:53:00.000Z,99,METAR\n"
)
BULLETIN = f"\x01\n769 \nSAUS80 KWBC 272200 RRI\nMETAR\n{LONDON}=\n{WRAPPED}=\n\x03".replace("\n", "\r\r\n")


@pytest.mark.parametrize(
    "text",
    [
        f"\ufeffMETAR {LONDON}\r\n\r\n# Denver\r\nSPECI {DENVER}".lower(),
        f"{LONDON}= {DENVER}=",
        f"{LONDON}\n{WRAPPED}\n",
        f"2025/01/27 21:50\n{LONDON}\n202501272153 METAR {DENVER}=\n",
        BULLETIN,
        BULLETIN.replace("     ", ""),
        "No errors\nNo warnings\n5 ms\ndata source=metars\n2 results\n" + CACHE.format(LONDON, DENVER),
        CACHE.format(f'"METAR {LONDON}"', f'"METAR {DENVER}"'),
        CACHE.format(LONDON, DENVER.replace("AO2", "AO2, RWY WET,")),
    ],
)
def test_every_file_layout_gives_the_same_reports(text):
    plain = reports(f"{LONDON}\n{DENVER}")
    assert [report.values.pressure for report in plain] == [992, 1019.1]
    assert [report[1:] for report in reports(text)] == [report[1:] for report in plain]


def test_a_bulletins_lines_are_counted_as_an_editor_counts_them():
    assert [report.line for report in reports(BULLETIN)] == [5, 6]


@pytest.mark.parametrize(
    ("group", "received", "month", "time"),
    [
        ("312354Z", "2025-02-01T00:02Z", None, "2025-01-31T23:54:00Z"),
        ("312354Z", "2025-01-01T00:02Z", None, "2024-12-31T23:54:00Z"),
        ("301200Z", "2025-03-01T00:02Z", None, "2025-01-30T12:00:00Z"),
        ("010000Z", "2025-01-31T23:58Z", None, "2025-02-01T00:00:00Z"),
        ("291200Z", "2025-01-31T23:58Z", Month(2020, 2), "2020-02-29T12:00:00Z"),
    ],
)
def test_a_day_is_the_most_recent_unless_the_month_is_given(group, received, month, time):
    [report] = reports(f"EGLL {group} 08/04", at(received), month)
    assert rfc3339(report.time) == time


def test_dates_in_the_file_override_the_given_month():
    first, _ = reports(CACHE.format(LONDON, DENVER), at("2026-06-01T00:00Z"), Month(2020, 2))
    assert rfc3339(first.time) == "2025-01-27T21:50:00Z"


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("EGKK 272150Z NIL=", "no observation"),
        ("EGKK 272350Z 08/04", "more than 10 minutes ahead"),
        ("EGKK 322150Z 08/04", "there is no time '322150Z'"),
        ("EGKK 272150Z AUTO /////KT", "no measurement"),
        ("EGKK 271700Z 2718/2824 24060G80KT", "is not a METAR"),
        ("Gatwick is windy", "is not a METAR"),
        ("EGKK 272150Z 08/04 RMK" + "\n  MORE" * 500, "longer than 2,000"),
    ],
)
def test_an_invalid_report_is_reported_by_line_and_the_others_are_kept(line, error):
    before, bad, after = reports(f"{LONDON}\n{line}\n{DENVER}")
    assert (before.values.temperature, bad.line, bad.values, after.values.temperature) == (8, 2, None, -2)
    assert error in bad.errors[0]


@pytest.mark.parametrize(("text", "cause"), [("x" * 70_000, "is longer than"), ("E\0G\0", "not plain text")])
def test_what_is_not_lines_of_text_is_rejected(text, cause):
    with pytest.raises(BadInputError, match=cause):
        reports(text)


def test_reports_are_streamed():
    endless = (LONDON for _ in count())
    assert [report.line for report in islice(read_metars(endless, RECEIVED), 50)] == list(range(1, 51))
