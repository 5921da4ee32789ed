"""What every door does: `admit` the station by its key, read what it sent, and `accept` that."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from core.clock import Millis
from core.connections import Connections
from core.errors import UnavailableError
from core.rates.limiter import RateHeaders
from core.rates.limits import RateLimits
from core.settings.clients import ClientSettings
from core.weather.topics import READINGS, by_location
from core.weather.validation import Fault
from ingest.appending import Appender
from ingest.budget import Budget
from ingest.complaints import Complaints
from ingest.keys import StationKeys
from ingest.names import StationNames
from ingest.reports import MAX_FAULTS, Report, Reports, checked_report, first_with, names_in
from ingest.stamping import events_of
from stores.sensor_names import TooManyNamesError
from stores.stations import Station

MAX_READINGS = 5000
MAX_IDEMPOTENCY_KEY = 255
RETRY_SECONDS = 2
# The most memory that the bodies of all requests in progress may use together.
BODIES_BYTES = 64 * 2**20

T = TypeVar("T")

logger = logging.getLogger(__name__)


class ItemFault(NamedTuple):
    """A validation error in one reading of a request."""

    item: int
    """The index of the reading in the request, counted from 0."""
    error: Fault


class Admitted(NamedTuple):
    station: Station
    headers: RateHeaders
    """The rate limit headers to add to the response."""


class UnknownKeyError(Exception):
    def __init__(self) -> None:
        super().__init__("The key is missing, unknown or revoked.")


class RefusedBodyError(Exception):
    """A request was rejected because of its content. `status` is the HTTP status to respond with."""

    def __init__(self, status: int, detail: str, faults: list[ItemFault] | None = None) -> None:
        super().__init__(detail)
        self.status = status
        self.faults = faults or []


class ExcessNamesError(RefusedBodyError):
    """The readings would give the station more distinct measurement names than it may have."""

    def __init__(self, error: TooManyNamesError, reports: Reports) -> None:
        name = error.excess[0]
        item_error = ItemFault(first_with(name, reports), Fault(name, str(error)))
        super().__init__(422, f"{error}. Nothing was stored.", [item_error])
        self.excess = error.excess
        self.reason = str(error)


def _validation_error(faults: list[ItemFault]) -> RefusedBodyError:
    detail = "; ".join(f"item {item}: {error.message}" for item, error in faults)
    full_stop = "" if detail.endswith("?") else "."
    return RefusedBodyError(422, f"{detail}{full_stop} Nothing was stored.", faults)


def explain_outage(error: UnavailableError) -> str:
    """Logs the cause of an outage, and returns a message that is safe to send to the client."""
    logger.warning("readings are being rejected: %s", str(error))
    return "The readings cannot be stored right now. Sending them again is safe."


def bearer_key(authorization: str | None) -> str:
    scheme, _, key = (authorization or "").partition(" ")
    return key.strip() if scheme.lower() == "bearer" else ""


def check_count(readings: int) -> None:
    if readings > MAX_READINGS:
        raise RefusedBodyError(413, f"Send at most {MAX_READINGS:,} readings at once, not {readings:,}.")
    if not readings:
        raise RefusedBodyError(422, "The request holds no reading.")


def checked_reports(
    items: Sequence[T], parse_item: Callable[[T], Report | Fault], received_at: Millis, *, one_of_many: bool
) -> list[Report]:
    """Parses and validates each item. Raises RejectedBodyError, which names each invalid item and field."""
    reports, faults = [], []
    for index, item in enumerate(items):
        parsed = parse_item(item)
        if isinstance(parsed, Fault):
            item_errors = [parsed]
        else:
            report, item_errors = checked_report(parsed, received_at, one_of_many=one_of_many)
            reports.append(report)
        if item_errors:
            faults += [ItemFault(index, error) for error in item_errors]
            if len(faults) >= MAX_FAULTS:
                break
    if faults:
        raise _validation_error(faults[:MAX_FAULTS])
    return reports


class Intake:
    """Authenticates stations and stores their readings. All endpoints in a process share one instance."""

    def __init__(self, connections: Connections, rates: RateLimits) -> None:
        self.addresses = rates.addresses
        self.client_settings: ClientSettings = connections.settings
        self._rates = rates
        self.bodies = Budget("the bodies of the requests in progress", BODIES_BYTES)
        self.keys = StationKeys(connections)
        self.complaints = Complaints()
        self._names = StationNames(connections.database)
        self._appender = Appender(connections.log)
        self.accepted_requests = self.accepted_readings = 0
        self.refusals: Counter[str] = Counter()

    async def authenticate(self, key: str, address: str, code: str | None = None) -> Station:
        """Returns the station that owns the key, or raises UnknownKeyError.

        If the protocol also sends a station id, pass it as `code`; the key must then belong to that station.
        """
        station = await self.keys.station_of(key) if key else None
        if station and (code is None or code.lower().removeprefix("station:") == station.code.lower()):
            return station
        # Only failed attempts count against the address, so a valid key is accepted even if other clients at
        # the same address send invalid ones.
        if limiter := self._rates.bad_keys:
            await limiter.count(address)
        raise UnknownKeyError

    async def admit(self, key: str, address: str, code: str | None = None) -> Admitted:
        """Authenticates the station and applies its rate limit, which may raise RateLimitedError.

        Every endpoint calls this once for each request or stream message.
        """
        station, limiter = await self.authenticate(key, address, code), self._rates.station
        return Admitted(station, await limiter.count(station.code) if limiter else ())

    async def accept(
        self, station: Station, reports: Reports, received_at: Millis, idempotency_key: str | None = None
    ) -> list[str]:
        """Appends the readings to the log, and returns any warnings for the sender once they are durable."""
        if idempotency_key and len(idempotency_key) > MAX_IDEMPOTENCY_KEY:
            raise RefusedBodyError(400, f"Idempotency-Key is longer than {MAX_IDEMPOTENCY_KEY} characters.")
        names = names_in(reports)
        if not self._names.are_known(station.code, names):
            try:
                await self._names.claim(station.code, names)
            except TooManyNamesError as error:
                raise ExcessNamesError(error, reports) from None
        events, sea_level_error = events_of(station, reports, received_at, idempotency_key)
        await self._appender.append(by_location(READINGS, events))
        self.accepted_requests += 1
        self.accepted_readings += len(reports)
        if sea_level_error is None:
            return []
        self.complaints.log(station.code, {"elevation": sea_level_error.message})
        return [sea_level_error.message]
