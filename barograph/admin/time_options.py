"""Parses the `--from` and `--to` options of `barograph export` and `barograph readings delete`."""

from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from core.clock import Millis, to_millis
from core.errors import BadInputError


def parse_time(flag: str, text: str, zone: ZoneInfo, whole_day: bool = False) -> Millis:
    """Parses an ISO 8601 date or time. A time without an offset is taken to be in `zone`.

    A date means the start of that day, or its end with `whole_day`. `flag` names the option in error
    messages.
    """
    try:
        if len(text) <= len("2026-03-01"):
            parsed = datetime.combine(date.fromisoformat(text) + timedelta(days=whole_day), time())
            return to_millis(parsed.replace(tzinfo=zone))
        parsed = datetime.fromisoformat(text)
    except (ValueError, OverflowError):
        raise BadInputError(
            f"{flag} {text!r:.80} is no time like 2026-03-01T12:00:00Z or 2026-03-01"
        ) from None
    if parsed.tzinfo is None:
        parsed = parsed.replace(tzinfo=zone)
        # `fold` changes the offset only for a local time that a clock change skips or repeats.
        if parsed.utcoffset() != parsed.replace(fold=1).utcoffset():
            raise BadInputError(
                f"{flag} {text} is skipped or repeated by a clock change in {zone.key}; add its UTC offset"
            )
    return to_millis(parsed)
