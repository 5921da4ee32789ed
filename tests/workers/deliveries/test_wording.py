from datetime import UTC, datetime

import msgspec
import pytest

from core.clock import HOUR, to_millis
from core.weather.alerts import Alert, AlertChange, AlertKind, EndReason, Owner, Severity, Wording
from stores.deliveries.queue import Notice
from workers.deliveries.wording import Message, Urgency, alert_message

START = to_millis(datetime(2026, 3, 29, 0, 30, tzinfo=UTC))
FROST = Alert(
    "own-1",
    "e",
    "geo:47.4,8.5",
    AlertKind.RULE,
    Severity.MODERATE,
    "Frost: It is -2 °C.",
    "orchard-1",
    START,
    START + HOUR,
    owner=Owner("ann", "rule:1", "Frost"),
    wordings={"IMPERIAL": Wording("Frost: It is 28.4 °F.")},
)


def message(change="RAISED", units=None, place="Zürich", zone="Europe/Zurich", now=START, **fields):
    notice = Notice(AlertChange(change), msgspec.structs.replace(FROST, **fields), place, zone)
    return alert_message(notice, units, "https://weather.test", now)


def test_a_rules_message_has_its_name_the_users_units_local_times_and_a_link():
    assert message(units="IMPERIAL", ends_at=START + HOUR) == Message(
        "Frost – Zürich",
        "It is 28.4 °F.\nFrom Sun 29 Mar 01:30 CET until Sun 29 Mar 03:30 CEST. Severity: moderate. "
        "Source: orchard-1.",
        "https://weather.test/#/place/geo:47.4,8.5",
        Urgency.NORMAL,
    )
    assert message(zone="Asia/Dubai").body.startswith("It is -2 °C.\nFrom Sun 29 Mar 04:30 UTC+04.")


def test_a_message_repeats_no_source_or_time_and_omits_an_unknown_severity():
    rule = message(description="Measured by orchard-1 on Sun 01:30.")
    assert rule.body == "It is -2 °C.\nSeverity: moderate.\nMeasured by orchard-1 on Sun 01:30."
    warning = {"kind": AlertKind.OFFICIAL, "severity": Severity.UNKNOWN, "headline": "Fog issued by NWS"}
    assert message(**warning, source="NWS").body == "Fog issued by NWS\nFrom Sun 29 Mar 01:30 CET."
    assert message(**warning, source="NW").body.endswith("CET. Source: NW.")


def test_an_alert_that_is_over_before_it_can_be_sent_is_quiet_and_says_so():
    late = message(severity=Severity.EXTREME, ends_at=START + HOUR, now=START + HOUR)
    assert (late.title, late.urgency) == ("Already over: Frost – Zürich", Urgency.LOW)


def test_a_warning_for_an_area_names_the_area_and_puts_the_instruction_before_the_description():
    area = Owner("ann", "area:7", "Kent County")
    texts = {"event": "Tornado Warning", "description": "Long.", "instruction": "Take cover."}
    fields = {"kind": AlertKind.OFFICIAL, "severity": Severity.EXTREME, "location": "", "owner": area}
    title, body, link, urgency = message("UPDATED", place=None, zone=None, **fields, **texts)
    assert (title, link) == ("Updated: Tornado Warning – Kent County", "https://weather.test/#/area/7")
    assert (body.splitlines()[2:], urgency) == (["Take cover.", "Long."], Urgency.HIGHEST)


@pytest.mark.parametrize(
    ("reason", "title", "explanation"),
    [
        (EndReason.CLEARED, "Ended", "no longer met"),
        (EndReason.EXPIRED, "Ended", "has expired"),
        (EndReason.CANCELLED, "Cancelled", "was withdrawn"),
        (EndReason.SOURCE_LOST, "No more data", "may continue"),
    ],
)
def test_an_ending_is_quiet_and_says_why(reason, title, explanation):
    ended = message("ENDED", end_reason=reason, ends_at=START + HOUR, severity=Severity.EXTREME)
    assert (ended.title, ended.urgency) == (f"{title}: Frost – Zürich", Urgency.LOW)
    assert ended.body.endswith(" Sun 29 Mar 03:30 CEST.\nIt said: It is -2 °C.")
    assert explanation in ended.body


def test_a_title_is_one_short_line_without_control_characters_or_encoded_words():
    owner = Owner("ann", "rule:1", "a\r\nBcc: b\u202e\x00 =?utf-8?q?c=0A?=")
    assert message(owner=owner, place="x" * 500).title == f"a Bcc: b = ?utf-8?q?c=0A?= – {'x' * 69}…"
