"""Reads `--from` and `--to`."""

from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from core.clock import Millis, to_millis
from core.errors import BadInputError


def parse_time(flag: str, text: str, zone: ZoneInfo, whole_day: bool = False) -> Millis:
    """A time with no offset is in `zone`. A date is its start or, with `whole_day`, its end."""
    try:
        if len(text) <= len("2026-03-01"):
            moment = datetime.combine(date.fromisoformat(text) + timedelta(days=whole_day), time())
            return to_millis(moment.replace(tzinfo=zone))
        moment = datetime.fromisoformat(text)
    except (ValueError, OverflowError):
        raise BadInputError(
            f"{flag} {text!r:.80} is no time like 2026-03-01T12:00:00Z or 2026-03-01"
        ) from None
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=zone)
        if moment.utcoffset() != moment.replace(fold=1).utcoffset():
            raise BadInputError(f"{flag} {text} falls in a change of clocks in {zone.key}; add its offset")
    return to_millis(moment)
