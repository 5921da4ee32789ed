"""The uploads that consumer stations already make. Their keys are in the URL, so no URL is ever quoted."""

import logging
import re

from cachetools import TTLCache

from core import clock
from core.asgi import Receive, Scope, Send, read_body, respond, respond_problem
from core.errors import BadInputError
from core.weather.validation import NOTHING_MEASURED
from ingest.doors.http import answering_refusals, held_body
from ingest.intake import Intake, RefusedBodyError, Report, UnknownKeyError
from ingest.readers.consoles import Fields, read_upload, split_fields
from stores.stations import Station

WUNDERGROUND_PREFIX = "/weatherstation/updateweatherstation."
ECOWITT_PREFIX = "/v1/ecowitt/"
# A console with every sensor sends about 3 kB.
MAX_FORM_BYTES = 16 * 2**10
# A broken sensor is wrong in every upload, which may be every few seconds.
QUIET_SECONDS = 3600
MAX_COMPLAINTS = 1000

# Consoles glue their fields to the path that they were given, with or without a `?`.
_WUNDERGROUND = re.compile(r"[^.]*\.(?:php|asp)?[/?&]*(.*)", re.DOTALL)
_ECOWITT = re.compile(r"(?:/[^/]*){2}/([0-9a-f]{32}|[^/?&]*)[/?&]*(.*)", re.DOTALL)

logger = logging.getLogger(__name__)


class ConsoleDoors:
    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._complaints: TTLCache[tuple[str, str | None], bool] = TTLCache(MAX_COMPLAINTS, QUIET_SECONDS)

    async def wunderground(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not await _is_upload(scope, send):
            return
        hint = "Send the station's id as ID and its key as PASSWORD."
        async with answering_refusals(self._intake, send, hint):
            # The key may be in the body, so until it is read the sender may not use the stations' budget.
            body = await read_body(scope, receive, MAX_FORM_BYTES)
            [query] = _parts(_WUNDERGROUND, scope)
            fields = _fields(query, body)
            code, key = (fields.get(name, [""])[-1] for name in ("id", "password"))
            station, headers = await self._intake.admit(key, self._intake.addresses.of(scope), code)
            await self._take(station, fields)
            await respond(send, 200, b"success\n", b"text/plain", headers)

    async def ecowitt(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not await _is_upload(scope, send):
            return
        async with answering_refusals(self._intake, send, f"Set the console's path to {ECOWITT_PREFIX}KEY."):
            key, query = _parts(_ECOWITT, scope)
            station, headers = await self._intake.admit(key, self._intake.addresses.of(scope))
            async with held_body(scope, receive, MAX_FORM_BYTES, self._intake.bodies) as body:
                await self._take(station, _fields(query, body))
            await respond(send, 200, b"OK", b"text/plain", headers)

    async def _take(self, station: Station, fields: Fields) -> None:
        received_at = clock.now()
        try:
            time, values, faults = read_upload(fields, received_at)
        except BadInputError as error:
            self._complain(station, {"time": f"{error}, so nothing was stored"})
            raise RefusedBodyError(422, f"{error}. Nothing was stored.") from None
        complaints = {fault.field: fault.message for fault in faults}
        if values == NOTHING_MEASURED:
            self._complain(station, {**complaints, None: "an upload held no outdoor measurement"})
        else:
            self._complain(station, complaints)
            await self._intake.accept(station, [Report(time, values)], received_at)

    def _complain(self, station: Station, by_field: dict[str | None, str]) -> None:
        new = [field for field in by_field if (station.code, field) not in self._complaints]
        if new and len(self._complaints) < MAX_COMPLAINTS:
            self._complaints.update({(station.code, field): True for field in new})
            logger.warning("station %s: %s", station.code, "; ".join(by_field.values()))


async def _is_upload(scope: Scope, send: Send) -> bool:
    if scope["method"] in ("GET", "POST"):
        return True
    await respond_problem(send, 405, "Upload by GET or POST.", [(b"allow", b"GET, POST")])
    return False


def _parts(pattern: re.Pattern[str], scope: Scope) -> tuple[str, ...]:
    target = b"&".join((scope["raw_path"], scope["query_string"])).decode("latin-1")
    if len(target) > MAX_FORM_BYTES:
        raise RefusedBodyError(414, f"The URL is longer than the limit of {MAX_FORM_BYTES:,} bytes.")
    if found := pattern.fullmatch(target):
        return found.groups()
    raise UnknownKeyError


def _fields(query: str, body: bytes) -> Fields:
    try:
        return split_fields(f"{query}&{body.decode('latin-1')}")
    except BadInputError as error:
        raise RefusedBodyError(413, f"{error}. Nothing was stored.") from None
