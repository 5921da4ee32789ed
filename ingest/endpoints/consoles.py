"""Endpoints for the Weather Underground and Ecowitt upload protocols.

A console is the base unit of a consumer weather station, whose firmware already supports these protocols. The
protocols put the station's key in the URL, so no log line or error message may quote a URL.
"""

import re
from functools import partial

from core import clock
from core.errors import BadInputError
from core.http.asgi import Receive, Scope, Send, read_body, respond, respond_problem
from core.weather.events import Measurements
from core.weather.validation import NOTHING_MEASURED
from ingest.endpoints.http import BudgetedBody, respond_to_error
from ingest.intake import ExcessNamesError, Intake, RejectedBodyError, UnknownKeyError
from ingest.parsers.consoles import FormFields, read_upload, split_fields
from ingest.reports import Report
from stores.stations.registry import Station

WUNDERGROUND_PREFIX = "/weatherstation/updateweatherstation."
ECOWITT_PREFIX = "/v1/ecowitt/"
# A console with every sensor sends about 3 kB.
MAX_FORM_BYTES = 16 * 2**10

# Consoles append their fields directly to the configured path, with or without a `?`. Both patterns capture
# those fields, and the Ecowitt pattern first captures the key.
_WUNDERGROUND_URL = re.compile(r"[^.]*\.(?:php|asp)?[/?&]*(.*)", re.DOTALL)
_ECOWITT_URL = re.compile(r"(?:/[^/]*){2}/([0-9a-f]{32}|[^/?&]*)[/?&]*(.*)", re.DOTALL)


class ConsoleEndpoints:
    def __init__(self, intake: Intake) -> None:
        """`intake` authenticates and rate-limits a station (`admit`), and stores its readings (`accept`)."""
        self._intake = intake

    async def wunderground(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not await _check_method(scope, send):
            return
        try:
            # The key may be in the body, so the body is read before authentication. It therefore does not
            # count against the memory budget, which is reserved for authenticated stations.
            body = await read_body(scope, receive, MAX_FORM_BYTES)
            [query] = _match_url(_WUNDERGROUND_URL, scope)
            fields = _parse_fields(query, body)
            code, key = (fields.get(name, [""])[-1] for name in ("id", "password"))
            station, rate_limit_headers = await self._intake.admit(
                key, self._intake.addresses.for_request(scope), code
            )
            await self._store_upload(station, fields)
        except Exception as error:
            key_hint = "Send the station's id as ID and its key as PASSWORD."
            await respond_to_error(self._intake, send, error, key_hint)
        else:
            await respond(send, 200, b"success\n", b"text/plain", rate_limit_headers)

    async def ecowitt(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not await _check_method(scope, send):
            return
        try:
            key, query = _match_url(_ECOWITT_URL, scope)
            station, rate_limit_headers = await self._intake.admit(
                key, self._intake.addresses.for_request(scope)
            )
            with BudgetedBody(self._intake.body_budget) as budgeted_body:
                await self._store_upload(
                    station, _parse_fields(query, await budgeted_body.read(scope, receive, MAX_FORM_BYTES))
                )
        except Exception as error:
            await respond_to_error(
                self._intake, send, error, f"Set the console's path to {ECOWITT_PREFIX}KEY."
            )
        else:
            await respond(send, 200, b"OK", b"text/plain", rate_limit_headers)

    async def _store_upload(self, station: Station, fields: FormFields) -> None:
        """Stores the valid fields of an upload, and logs a warning about the others."""
        received_at, warn = clock.now(), partial(self._intake.warning_log.log, station.code)
        try:
            time, values, errors = read_upload(fields, received_at)
        except BadInputError as error:
            warn({"time": f"{error}, so nothing was stored"})
            raise RejectedBodyError(422, f"{error}. Nothing was stored.") from None
        warnings = {field_error.field: field_error.message for field_error in errors}
        if values == NOTHING_MEASURED:
            # Warnings are keyed by field. None stands for the whole upload.
            warn({**warnings, None: "an upload contained no measurement"})
            return
        warn(warnings)
        try:
            await self._intake.accept(station, [Report(time, values)], received_at)
        except ExcessNamesError as error:
            # The station has reached its limit on distinct measurement names, and `excess` lists those beyond
            # it. Firmware cannot leave out a sensor, so rejecting the upload would lose the other sensors'
            # values permanently.
            warn({"sensors": f"{error.reason}; the rest is stored"})
            remaining = values.by_name()
            for name in error.excess:
                del remaining[name]
            if not remaining:
                raise
            await self._intake.accept(
                station, [Report(time, Measurements.from_names(remaining))], received_at
            )


async def _check_method(scope: Scope, send: Send) -> bool:
    """Returns True for GET and POST. Responds with 405 and returns False for any other method."""
    if scope["method"] in ("GET", "POST"):
        return True
    await respond_problem(send, 405, "Upload by GET or POST.", [(b"allow", b"GET, POST")])
    return False


def _match_url(pattern: re.Pattern[str], scope: Scope) -> tuple[str, ...]:
    target = b"&".join((scope["raw_path"], scope["query_string"])).decode("latin-1")
    if len(target) > MAX_FORM_BYTES:
        raise RejectedBodyError(414, f"The URL is longer than the limit of {MAX_FORM_BYTES:,} bytes.")
    if match := pattern.fullmatch(target):
        return match.groups()
    raise UnknownKeyError


def _parse_fields(query: str, body: bytes) -> FormFields:
    try:
        return split_fields(f"{query}&{body.decode('latin-1')}")
    except BadInputError as error:
        raise RejectedBodyError(413, f"{error}. Nothing was stored.") from None
