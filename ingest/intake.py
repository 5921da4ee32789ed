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
BODIES_BYTES = 64 * 2**20

T = TypeVar("T")

logger = logging.getLogger(__name__)


class ItemFault(NamedTuple):
    item: int
    """Counted from 0."""
    fault: Fault


class Admitted(NamedTuple):
    station: Station
    headers: RateHeaders
    """To add to the answer."""


class UnknownKeyError(Exception):
    def __init__(self) -> None:
        super().__init__("The key is missing, unknown or revoked.")


class RefusedBodyError(Exception):
    def __init__(self, status: int, detail: str, faults: list[ItemFault] | None = None) -> None:
        super().__init__(detail)
        self.status = status
        self.faults = faults or []


class ExcessNamesError(RefusedBodyError):
    def __init__(self, error: TooManyNamesError, reports: Reports) -> None:
        name = error.excess[0]
        fault = ItemFault(first_with(name, reports), Fault(name, str(error)))
        super().__init__(422, f"{error}. Nothing was stored.", [fault])
        self.excess = error.excess
        self.reason = str(error)


def refusal(faults: list[ItemFault]) -> RefusedBodyError:
    detail = "; ".join(f"item {item}: {fault.message}" for item, fault in faults)
    full_stop = "" if detail.endswith("?") else "."
    return RefusedBodyError(422, f"{detail}{full_stop} Nothing was stored.", faults)


def explain_outage(error: UnavailableError) -> str:
    """Logs the cause, and returns what the sender may hear."""
    logger.warning("readings are being refused: %s", str(error))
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
    items: Sequence[T], read: Callable[[T], Report | Fault], received_at: Millis, *, one_of_many: bool
) -> list[Report]:
    """Reads and checks each item. Raises RefusedBodyError, which names each bad item and field."""
    reports, faults = [], []
    for number, item in enumerate(items):
        sent = read(item)
        if isinstance(sent, Fault):
            found = [sent]
        else:
            report, found = checked_report(sent, received_at, one_of_many=one_of_many)
            reports.append(report)
        if found:
            faults += [ItemFault(number, fault) for fault in found]
            if len(faults) >= MAX_FAULTS:
                break
    if faults:
        raise refusal(faults[:MAX_FAULTS])
    return reports


class Intake:
    def __init__(self, connections: Connections, rates: RateLimits) -> None:
        self.addresses = rates.addresses
        self.client_settings: ClientSettings = connections.settings
        self._rates = rates
        self.bodies = Budget("the requests in hand", BODIES_BYTES)
        self.keys = StationKeys(connections)
        self.complaints = Complaints()
        self._names = StationNames(connections.database)
        self._appender = Appender(connections.log)
        self.accepted_requests = self.accepted_readings = 0
        self.refusals: Counter[str] = Counter()

    async def authenticate(self, key: str, address: str, code: str | None = None) -> Station:
        """`code` is the station that the sender claims to be, where its protocol says so."""
        station = await self.keys.station_of(key) if key else None
        if station and (code is None or code.lower().removeprefix("station:") == station.code.lower()):
            return station
        # Counted only once it has failed, so a good key passes whatever its neighbours do.
        if limiter := self._rates.bad_keys:
            await limiter.count(address)
        raise UnknownKeyError

    async def admit(self, key: str, address: str, code: str | None = None) -> Admitted:
        """Every door calls this once for each request or message. Raises RateLimitedError past a limit."""
        station, limiter = await self.authenticate(key, address, code), self._rates.station
        return Admitted(station, await limiter.count(station.code) if limiter else ())

    async def accept(
        self, station: Station, reports: Reports, received_at: Millis, idempotency_key: str | None = None
    ) -> list[str]:
        """Returns once the log holds them durably, with any warnings for the sender."""
        if idempotency_key and len(idempotency_key) > MAX_IDEMPOTENCY_KEY:
            raise RefusedBodyError(400, f"Idempotency-Key is longer than {MAX_IDEMPOTENCY_KEY} characters.")
        names = names_in(reports)
        if not self._names.are_known(station.code, names):
            try:
                await self._names.claim(station.code, names)
            except TooManyNamesError as error:
                raise ExcessNamesError(error, reports) from None
        events, fault = events_of(station, reports, received_at, idempotency_key)
        await self._appender.append(by_location(READINGS, events))
        self.accepted_requests += 1
        self.accepted_readings += len(reports)
        if fault is None:
            return []
        self.complaints.log(station.code, {"elevation": fault.message})
        return [fault.message]
