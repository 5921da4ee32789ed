"""The steps and errors that all ingest endpoints (HTTP, gRPC and console uploads) share.

An endpoint calls `Intake.admit` to authenticate the station by its API key, parses the request, and then
calls `Intake.accept` to append the readings to the event log. A `Report` is a reading as the station sent it,
and a station's `code` is its id.
"""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from cachetools import TTLCache

from core.clock import Millis
from core.connections import Connections
from core.errors import UnavailableError
from core.http.asgi import BodyTooLargeError, ClientGoneError
from core.http.graphql import RejectedRequestError
from core.rates.limiter import RateHeaders, RateLimitedError, RateLimits
from core.settings.process import ClientSettings
from core.weather.topics import READINGS, by_location
from core.weather.validation import FieldError
from ingest.appender import Appender, ByteBudget
from ingest.keys import StationKeys
from ingest.names import StationNames
from ingest.reports import (
    MAX_ERRORS,
    Report,
    Reports,
    build_events,
    first_index_with,
    measurement_names,
    validate_report,
)
from stores.stations.registry import Station
from stores.stations.sensor_names import TooManyNamesError

# The most readings in one request.
MAX_READINGS = 5000
MAX_IDEMPOTENCY_KEY_LENGTH = 255
# The `Retry-After` value that a station receives when its readings cannot be stored.
RETRY_AFTER_SECONDS = 2
# The most memory that the bodies of all requests in progress may use together.
MAX_TOTAL_BODY_BYTES = 64 * 2**20

# A broken sensor causes the same warning in every upload, which may arrive every few seconds. Each warning is
# therefore logged only once in this period.
REPEAT_WARNING_SECONDS = 3600
MAX_RECENT_WARNINGS = 1000

T = TypeVar("T")

logger = logging.getLogger(__name__)


class ItemError(NamedTuple):
    """A validation error in one reading of a request."""

    item: int
    """The index of the reading in the request, counted from 0."""
    error: FieldError


class Admission(NamedTuple):
    """An authenticated station whose request is within its rate limit."""

    station: Station
    headers: RateHeaders
    """The rate limit headers to add to the response."""


class UnknownKeyError(Exception):
    def __init__(self) -> None:
        super().__init__("The key is missing, unknown or revoked.")


class RejectedBodyError(Exception):
    """A request was rejected because of its content. `status` is the HTTP status to respond with."""

    def __init__(self, status: int, detail: str, errors: list[ItemError] | None = None) -> None:
        super().__init__(detail)
        self.status = status
        self.errors = errors or []


class ExcessNamesError(RejectedBodyError):
    """The readings would give the station more distinct measurement names than it may have."""

    def __init__(self, error: TooManyNamesError, reports: Reports) -> None:
        # `excess` lists the names that are beyond the limit.
        name = error.excess[0]
        item_error = ItemError(first_index_with(name, reports), FieldError(name, str(error)))
        super().__init__(422, f"{error}. Nothing was stored.", [item_error])
        self.excess = error.excess
        self.reason = str(error)


_OUTCOME_BY_ERROR: dict[type[Exception], str] = {
    ClientGoneError: "abandoned",
    UnknownKeyError: "unknown_key",
    RateLimitedError: "rate_limited",
    BodyTooLargeError: "invalid",
    RejectedBodyError: "invalid",
    UnavailableError: "unavailable",
    Exception: "failed",
}
ERROR_OUTCOMES = tuple(dict.fromkeys(_OUTCOME_BY_ERROR.values()))


class Intake:
    """Authenticates stations and stores their readings. All endpoints in a process share one instance."""

    def __init__(self, connections: Connections, rates: RateLimits) -> None:
        # Finds a request's client address.
        self.addresses = rates.addresses
        self.client_settings: ClientSettings = connections.settings
        self._rates = rates
        self.body_budget = ByteBudget("the bodies of the requests in progress", MAX_TOTAL_BODY_BYTES)
        self.keys = StationKeys(connections)
        self.warning_log = WarningLog()
        self._names = StationNames(connections.database)
        self._appender = Appender(connections.log)
        self.accepted_requests = self.accepted_readings = 0
        self.rejections: Counter[str] = Counter()

    async def authenticate(self, key: str, address: str, code: str | None = None) -> Station:
        """Returns the station that owns the key, or raises UnknownKeyError.

        If the protocol also sends a station id, pass it as `code`; the key must then belong to that station.
        """
        station = await self.keys.find_station(key) if key else None
        if station and (code is None or code.lower().removeprefix("station:") == station.code.lower()):
            return station
        # Only failed attempts count against the address, so a valid key is accepted even if other clients at
        # the same address send invalid ones.
        if limiter := self._rates.bad_keys:
            await limiter.count(address)
        raise UnknownKeyError

    async def admit(self, key: str, address: str, code: str | None = None) -> Admission:
        """Authenticates the station and applies its rate limit, which may raise RateLimitedError.

        Every endpoint calls this once for each request or stream message.
        """
        station, limiter = await self.authenticate(key, address, code), self._rates.station
        return Admission(station, await limiter.count(station.code) if limiter else ())

    async def accept(
        self, station: Station, reports: Reports, received_at: Millis, idempotency_key: str | None = None
    ) -> list[str]:
        """Appends the readings to the log, and returns any warnings for the sender once they are durable."""
        if idempotency_key and len(idempotency_key) > MAX_IDEMPOTENCY_KEY_LENGTH:
            raise RejectedBodyError(
                400, f"Idempotency-Key is longer than {MAX_IDEMPOTENCY_KEY_LENGTH} characters."
            )
        names = measurement_names(reports)
        if not self._names.are_cached(station.code, names):
            try:
                # This records the names as the station's, within its limit on distinct measurement names.
                await self._names.claim(station.code, names)
            except TooManyNamesError as error:
                raise ExcessNamesError(error, reports) from None
        # `sea_level_error` says why a sea-level pressure could not be derived. The readings are still stored.
        events, sea_level_error = build_events(station, reports, received_at, idempotency_key)
        await self._appender.append(by_location(READINGS, events))
        self.accepted_requests += 1
        self.accepted_readings += len(reports)
        if sea_level_error is None:
            return []
        self.warning_log.log(station.code, {"elevation": sea_level_error.message})
        return [sea_level_error.message]


class WarningLog:
    """Logs what was left out of a station's readings, for senders that cannot act on an error response."""

    def __init__(self) -> None:
        self._logged: TTLCache[tuple[str, str | None], bool] = TTLCache(
            MAX_RECENT_WARNINGS, REPEAT_WARNING_SECONDS
        )

    def log(self, station_code: str, messages_by_field: dict[str | None, str]) -> None:
        """Logs the messages for one station, unless all of these fields were logged recently."""
        new_fields = [field for field in messages_by_field if (station_code, field) not in self._logged]
        if new_fields and len(self._logged) < MAX_RECENT_WARNINGS:
            self._logged.update({(station_code, field): True for field in new_fields})
            logger.warning("station %s: %s", station_code, "; ".join(messages_by_field.values()))


def bearer_key(authorization: str | None) -> str:
    scheme, _, key = (authorization or "").partition(" ")
    return key.strip() if scheme.lower() == "bearer" else ""


def check_reading_count(count: int) -> None:
    if count > MAX_READINGS:
        raise RejectedBodyError(413, f"Send at most {MAX_READINGS:,} readings at once, not {count:,}.")
    if not count:
        raise RejectedBodyError(422, "The request holds no reading.")


def validate_items(
    items: Sequence[T], parse_item: Callable[[T], Report | FieldError], received_at: Millis, *, in_batch: bool
) -> list[Report]:
    """Parses and validates each item. Raises RejectedBodyError, which names each invalid item and field.

    `in_batch` means that the readings were sent together as a list, in which case each must have a time.
    """
    reports, errors = [], []
    for index, item in enumerate(items):
        parsed = parse_item(item)
        if isinstance(parsed, FieldError):
            item_errors = [parsed]
        else:
            report, item_errors = validate_report(parsed, received_at, in_batch=in_batch)
            reports.append(report)
        if item_errors:
            errors += [ItemError(index, error) for error in item_errors]
            if len(errors) >= MAX_ERRORS:
                break
    if errors:
        raise _validation_error(errors[:MAX_ERRORS])
    return reports


def _validation_error(errors: list[ItemError]) -> RejectedBodyError:
    detail = "; ".join(f"item {item}: {error.message}" for item, error in errors)
    full_stop = "" if detail.endswith("?") else "."
    return RejectedBodyError(422, f"{detail}{full_stop} Nothing was stored.", errors)


def report_outage(error: UnavailableError) -> str:
    """Logs the cause of an outage, and returns a message that is safe to send to the client."""
    logger.warning("readings are being rejected: %s", str(error))
    return "The readings cannot be stored right now. Sending them again is safe."


def error_outcome(error: Exception) -> str:
    """Returns the `outcome` label under which the metrics count a request that ended with this error."""
    if isinstance(error, RejectedRequestError):
        return "unavailable" if error.status == 503 else "invalid"
    return next(name for error_type, name in _OUTCOME_BY_ERROR.items() if isinstance(error, error_type))
