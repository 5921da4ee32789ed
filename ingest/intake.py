"""What every door does: `admit` the station by its key, read what it sent, and `accept` that."""

import logging
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from core.clock import Millis
from core.connections import Connections
from core.errors import UnavailableError
from core.rates.limiter import RateHeaders
from core.rates.limits import RateLimits
from core.settings.clients import ClientSettings
from core.weather.events import Measurements, Reading, event_id, stamp_reading
from core.weather.topics import READINGS
from core.weather.validation import Fault, reading_faults
from ingest.appending import Appender
from ingest.budget import Budget
from ingest.keys import StationKeys
from stores.stations import Station

MAX_READINGS = 5000
MAX_FAULTS = 20
MAX_IDEMPOTENCY_KEY = 255
RETRY_SECONDS = 2
BODIES_BYTES = 64 * 2**20

logger = logging.getLogger(__name__)


class Report(NamedTuple):
    """A reading as its station sent it."""

    time: Millis | None
    values: Measurements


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


def refusal(faults: list[ItemFault]) -> RefusedBodyError:
    detail = "; ".join(f"item {item}: {fault.message}" for item, fault in faults)
    return RefusedBodyError(422, f"{detail}. Nothing was stored.", faults)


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


def report_faults(report: Report, received_at: Millis, *, one_of_many: bool) -> list[Fault]:
    time, values = report
    faults = reading_faults(received_at if time is None else time, values, received_at)
    # Without its time, a retry would be a new reading: readings would merge, or rain count twice.
    if time is None and one_of_many:
        faults.append(Fault("time", "time is required when several readings are sent together"))
    elif time is None and values.precipitation is not None:
        faults.append(Fault("time", "time is required with precipitation"))
    if values.precipitation is not None and values.precipitation_total is not None:
        faults.append(Fault("precipitationTotal", "send precipitation or precipitationTotal, not both"))
    return faults


class Intake:
    def __init__(self, connections: Connections, rates: RateLimits) -> None:
        self.addresses = rates.addresses
        self.client_settings: ClientSettings = connections.settings
        self._rates = rates
        self.bodies = Budget("the requests in hand", BODIES_BYTES)
        self.keys = StationKeys(connections)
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
        self,
        station: Station,
        reports: Sequence[Report],
        received_at: Millis,
        idempotency_key: str | None = None,
    ) -> None:
        """Returns once the log holds them durably."""
        if len(idempotency_key or "") > MAX_IDEMPOTENCY_KEY:
            raise RefusedBodyError(400, f"Idempotency-Key is longer than {MAX_IDEMPOTENCY_KEY} characters.")
        readings = [_stamp(station, report, received_at, idempotency_key) for report in reports]
        readings.sort(key=lambda reading: reading.time)
        await self._appender.append(READINGS.messages(station.location, readings))
        self.accepted_requests += 1
        self.accepted_readings += len(readings)


def _stamp(station: Station, report: Report, received_at: Millis, idempotency_key: str | None) -> Reading:
    source, location = station.code, station.location
    if report.time is None and idempotency_key:
        return Reading(
            event_id(source, idempotency_key), source, location, received_at, received_at, report.values
        )
    time = received_at if report.time is None else report.time
    return stamp_reading(source, location, time, report.values, received_at)
