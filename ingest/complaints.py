"""Logs what was left out of a station's readings, for senders that cannot act on an answer."""

import logging

from cachetools import TTLCache

# A broken sensor is wrong in every upload, which may be every few seconds.
QUIET_SECONDS = 3600
MAX_COMPLAINTS = 1000

logger = logging.getLogger(__name__)


class Complaints:
    def __init__(self) -> None:
        self._logged: TTLCache[tuple[str, str | None], bool] = TTLCache(MAX_COMPLAINTS, QUIET_SECONDS)

    def log(self, code: str, by_field: dict[str | None, str]) -> None:
        new = [field for field in by_field if (code, field) not in self._logged]
        if new and len(self._logged) < MAX_COMPLAINTS:
            self._logged.update({(code, field): True for field in new})
            logger.warning("station %s: %s", code, "; ".join(by_field.values()))
