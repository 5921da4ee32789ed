"""Logs what was left out of a station's readings, for senders that cannot act on an answer."""

import logging

from cachetools import TTLCache

# A broken sensor causes the same warning in every upload, which may arrive every few seconds. Each warning is
# therefore logged only once in this period.
REPEAT_WARNING_SECONDS = 3600
MAX_RECENT_WARNINGS = 1000

logger = logging.getLogger(__name__)


class Complaints:
    """Logs what was left out of a station's readings, for senders that cannot act on an error response."""

    def __init__(self) -> None:
        self._logged: TTLCache[tuple[str, str | None], bool] = TTLCache(
            MAX_RECENT_WARNINGS, REPEAT_WARNING_SECONDS
        )

    def log(self, code: str, messages_by_field: dict[str | None, str]) -> None:
        """Logs the messages for the station `code`, unless all of these fields were logged recently."""
        new_fields = [field for field in messages_by_field if (code, field) not in self._logged]
        if new_fields and len(self._logged) < MAX_RECENT_WARNINGS:
            self._logged.update({(code, field): True for field in new_fields})
            logger.warning("station %s: %s", code, "; ".join(messages_by_field.values()))
