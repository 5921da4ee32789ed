"""Writes the messages that people read on their channels, as plain text in their units and local time."""

import re
from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple
from urllib.parse import quote
from zoneinfo import ZoneInfo

from core.channels.email_links import CONFIRMATION_HOURS
from core.clock import Millis, to_datetime
from core.weather.alerts import AlertChange, AlertKind, EndReason, Severity, Wording
from stores.deliveries.queue import Notice

MAX_NAME = 70

# Control characters other than the line feed, and the characters that reverse the direction of later text.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_HAZARDS = {
    AlertKind.PRESSURE_DROP: "Falling pressure",
    AlertKind.HIGH_WIND: "High wind",
    AlertKind.FORECAST: "Severe weather forecast",
    AlertKind.OFFICIAL: "Weather warning",
    AlertKind.LOW_BATTERY: "Low battery",
    AlertKind.STATION_SILENT: "Silent station",
}
# The start of an ended alert's title, and its explanation with a place for the time.
_ENDINGS = {
    EndReason.CLEARED: ("Ended", "The condition is no longer met, as of {}."),
    EndReason.EXPIRED: ("Ended", "The alert has expired, as of {}."),
    EndReason.CANCELLED: ("Cancelled", "The alert was withdrawn on {}."),
    EndReason.SOURCE_LOST: (
        "No more data",
        "The source stopped reporting, so the condition may continue. The alert was closed on {}.",
    ),
}


class Urgency(Enum):
    LOW = auto()
    NORMAL = auto()
    HIGH = auto()
    HIGHEST = auto()


# An unknown severity may be a dangerous one. No active alert is LOW, because that makes no sound.
_URGENCIES = {
    Severity.SEVERE: Urgency.HIGH,
    Severity.UNKNOWN: Urgency.HIGH,
    Severity.EXTREME: Urgency.HIGHEST,
}


class Message(NamedTuple):
    title: str
    """One line."""
    body: str
    """The most important lines come first, because a service may need it shortened."""
    link: str | None
    urgency: Urgency = Urgency.NORMAL


def alert_message(notice: Notice, units: str | None, public_url: str | None, now: Millis) -> Message:
    alert, title = notice.alert, _subject(notice)
    wording = alert.in_units(units)
    headline = wording.headline
    if alert.owner and alert.kind == AlertKind.RULE:
        # It starts with the rule's name, which the title already has.
        headline = headline.removeprefix(f"{alert.owner.origin_name}: ")
    link = public_url and f"{public_url}/#/{_page(notice)}"
    if notice.change == AlertChange.ENDED:
        start, explanation = _ENDINGS[alert.end_reason or EndReason.CLEARED]
        ended_at = _local_time(min(alert.ends_at or alert.updated_at, alert.updated_at), notice.time_zone)
        body = _lines(explanation.format(ended_at), f"It said: {headline}")
        return Message(f"{start}: {title}", body, link, Urgency.LOW)
    body = _lines(headline, _facts(notice, wording), alert.instruction, wording.description)
    # A channel that was down gets its backlog later. An alert that is over by then must not sound an alarm.
    if alert.ends_at is not None and alert.ends_at <= now:
        return Message(f"Already over: {title}", body, link, Urgency.LOW)
    title = f"Updated: {title}" if notice.change == AlertChange.UPDATED else title
    return Message(title, body, link, _URGENCIES.get(alert.severity, Urgency.NORMAL))


def trial_message(public_url: str | None) -> Message:
    body = "This channel works. Your weather alerts will arrive here."
    return Message("Test from Barograph", body, public_url and f"{public_url}/#/alerts")


def confirmation_message(public_url: str, link: str) -> Message:
    """It has no text from the user, who could otherwise write to any address."""
    body = (
        f"Someone asked Barograph at {public_url} to send weather alerts to this address.\n"
        "If it was not you, ignore this message, and you will get no alerts.\n"
        f"To confirm, open this link within {CONFIRMATION_HOURS} hours:"
    )
    return Message("Confirm your address for weather alerts", body, link)


def fit(text: str, limit: int, encode: Callable[[str], str] = str) -> str:
    """Shortens the text until `encode` of it has at most `limit` UTF-16 code units, which services count."""
    kept = text if len(text) <= limit else f"{text[: limit - 1]}…"
    while len(kept) > 1 and (size := len(encode(kept).encode("utf-16-le")) // 2) > limit:
        kept = f"{kept[: max(len(kept) * limit // size - 1, 0)]}…"
    return kept


def _subject(notice: Notice) -> str:
    alert, owner = notice.alert, notice.alert.owner
    if owner and alert.kind == AlertKind.RULE:
        what, where = owner.origin_name, notice.location_name
    else:
        what = alert.event or _HAZARDS.get(alert.kind, "Weather alert")
        where = owner.origin_name if owner else notice.location_name
    names = (fit(" ".join(_UNSAFE.sub(" ", name).split()), MAX_NAME) for name in (what, where) if name)
    # A mail header, and an ntfy title, would decode what follows `=?` as a MIME encoded word.
    return " – ".join(names).replace("=?", "= ?")


def _facts(notice: Notice, wording: Wording) -> str:
    """Returns the alert's period, severity and source, without what its own texts already say."""
    alert, zone, facts = notice.alert, notice.time_zone, []
    # A rule's description has the local time of the reading or forecast.
    if not (alert.kind == AlertKind.RULE and wording.description):
        until = f" until {_local_time(alert.ends_at, zone)}" if alert.ends_at else ""
        facts.append(f"From {_local_time(alert.starts_at, zone)}{until}.")
    if alert.severity != Severity.UNKNOWN:
        facts.append(f"Severity: {alert.severity.lower()}.")
    if not re.search(
        rf"\b(by|to) {re.escape(alert.source)}(?!\w)", f"{wording.headline} {wording.description}"
    ):
        facts.append(f"Source: {alert.source}.")
    return " ".join(facts)


def _page(notice: Notice) -> str:
    """Returns the console's page for the alert's location, or for its watched area."""
    alert = notice.alert
    if alert.owner and not alert.location:
        return f"area/{quote(alert.owner.origin_id.removeprefix('area:'), safe='')}"
    return f"place/{quote(alert.location, safe=':,')}"


def _local_time(time: Millis, zone: str | None) -> str:
    local = to_datetime(time, ZoneInfo(zone or "UTC"))
    # A zone without an abbreviation is named by its offset, such as +04.
    name = re.sub(r"^(?=[+-])", "UTC", f"{local:%Z}")
    return f"{local:%a} {local.day} {local:%b %H:%M} {name}"


def _lines(*texts: str | None) -> str:
    return "\n".join(_UNSAFE.sub(" ", text.replace("\r\n", "\n")).strip() for text in texts if text)
