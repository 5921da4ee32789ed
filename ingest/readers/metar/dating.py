"""A report names its day and time, but neither its month nor its year."""

from datetime import UTC, datetime
from typing import NamedTuple

from core.clock import DAY, Millis, to_datetime, to_millis


class Month(NamedTuple):
    year: int
    month: int

    def plus(self, months: int) -> "Month":
        year, index = divmod(self.year * 12 + self.month - 1 + months, 12)
        return Month(year, index + 1)


def stated_time(text: str) -> Millis | None:
    try:
        timestamp = datetime.fromisoformat(text)
        return to_millis(timestamp if timestamp.tzinfo else timestamp.replace(tzinfo=UTC))
    except ValueError:
        return None


def in_month(group: str, month: Month) -> Millis | None:
    """Resolves a `DDHHMM` group within the given month. Returns None if there is no such time."""
    try:
        return to_millis(datetime(*month, int(group[:2]), int(group[2:4]), int(group[4:6]), tzinfo=UTC))
    except ValueError:
        return None


def most_recent(group: str, received_at: Millis) -> Millis | None:
    """Resolves a `DDHHMM` group, which has no month or year, to its most recent occurrence."""
    # A time up to a day ahead is treated as a wrong clock, and rejected later, rather than as a report from
    # last month.
    latest = received_at + DAY
    timestamp = to_datetime(latest)
    times = (
        in_month(group, Month(timestamp.year, timestamp.month).plus(-months_back)) for months_back in range(3)
    )
    return next((time for time in times if time is not None and time <= latest), None)
