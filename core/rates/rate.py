"""Parses a rate limit as it is written in a setting, such as `600/minute`."""

import re
from typing import NamedTuple

OFF = "off"

_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400}
_RATE = re.compile(rf"([1-9][0-9]{{0,11}}) */ *({'|'.join(_SECONDS)})")


class Rate(NamedTuple):
    requests: int
    seconds: int


def parse_rate(text: str) -> Rate | None:
    """Returns None for `off`, and raises ValueError for text that is not a rate."""
    normalized = text.strip().lower()
    if normalized == OFF:
        return None
    if match := _RATE.fullmatch(normalized):
        return Rate(int(match[1]), _SECONDS[match[2]])
    raise ValueError("write a rate such as 600/minute (per second, minute, hour or day), or off")
