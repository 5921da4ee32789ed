"""Keeps out of the log what repeats, and what passes by itself."""

import logging
import threading
from collections.abc import Hashable

from cachetools import TTLCache

from core import request_ids

REPEAT_WINDOW_SECONDS = 30
TRANSIENT_SECONDS = 30
# aiokafka logs these messages as errors and then retries. A new broker, a new topic or a rebalance causes
# them.
_TRANSIENT_KAFKA_ERRORS = (
    "Topic %s not found in cluster metadata",
    "Group Coordinator Request failed",
    "Failed fetch offsets from",
    "OffsetCommit failed for group %s due to group error",
)


class Thinning(logging.Filter):
    """Logs each kind of warning at most once in 30 seconds. A one-minute outage would otherwise log
    thousands.

    An error is logged once for each request, so that it can be found by the request's id. Its traceback is
    included only once in 30 seconds.
    """

    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.Lock()
        self._seen_kinds: TTLCache[Hashable, bool] = TTLCache(1000, REPEAT_WINDOW_SECONDS)
        self._seen_requests: TTLCache[Hashable, bool] = TTLCache(1000, REPEAT_WINDOW_SECONDS)

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        error = record.exc_info[1] if record.exc_info else None
        first_argument = str(record.args[0]) if isinstance(record.args, tuple) and record.args else ""
        kind = (record.pathname, record.lineno, first_argument[:40], type(error).__name__)
        is_new = self._is_new(self._seen_kinds, kind)
        if record.levelno < logging.ERROR or not (request_id := request_ids.current()):
            return is_new
        record.is_repeat = not is_new
        return self._is_new(self._seen_requests, (kind, request_id))

    def _is_new(self, seen: TTLCache[Hashable, bool], key: Hashable) -> bool:
        with self._lock:
            if key in seen:
                return False
            seen[key] = True
            return True


class Patience(logging.Filter):
    """Suppresses the Kafka client's transient errors, unless one keeps recurring for 30 seconds."""

    def __init__(self) -> None:
        super().__init__()
        self._streaks: dict[str, tuple[float, float]] = {}
        """For each error message: when its current streak began, and when it was last seen."""

    def filter(self, record: logging.LogRecord) -> bool:
        if not (
            record.name.startswith("aiokafka")
            and (template := str(record.msg)).startswith(_TRANSIENT_KAFKA_ERRORS)
        ):
            return True
        now = record.created
        first_seen, last_seen = self._streaks.get(template, (now, now))
        first_seen = first_seen if now - last_seen < TRANSIENT_SECONDS else now
        self._streaks[template] = first_seen, now
        return now - first_seen >= TRANSIENT_SECONDS
