"""`POST /v1/telemetry`, the endpoint where stations send readings as JSON.

It is a bare ASGI application, for speed: during a storm, stations report sixty times as often. A `Report` is
a reading as the station sent it, before it has an id or a location.
"""

import re
from datetime import datetime
from typing import Annotated

import msgspec
import numpy as np

from core import clock
from core.clock import Millis, to_datetime, to_millis
from core.http.asgi import Receive, Scope, Send, respond, respond_problem
from core.weather.batches import MIN_BATCH_READINGS
from core.weather.columns import Columns, Integers
from core.weather.events import Measurements
from core.weather.measurements import MEASUREMENT_KINDS
from core.weather.validation import FieldError
from ingest.endpoints.http import BudgetedBody, respond_to_error
from ingest.intake import (
    MAX_READINGS,
    Intake,
    RejectedBodyError,
    bearer_key,
    check_reading_count,
    validate_items,
)
from ingest.reports import Report, Reports, valid_columns, validate_report

PATH = "/v1/telemetry"
# This fits 5,000 readings with every standard field as indented JSON, or with about 25 more sensors each as
# compact JSON. A station with more sensors must send fewer readings per request, because the limit also
# bounds how long parsing blocks the event loop.
MAX_BODY_BYTES = 4 * 2**20


class SentReading(Measurements, frozen=True, forbid_unknown_fields=True, gc=False):
    """A reading in metric units, with at least one measurement."""

    sensors: dict[str, float | None] | None = None  # type: ignore[assignment]
    time: Annotated[datetime, msgspec.Meta(tz=True)] | None = None


class _AcceptedResponse(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    accepted: int
    """The number of readings that were accepted."""
    report_every: int
    """How many seconds the station should wait between reports."""
    warnings: list[str] = []


class _RawSensors(msgspec.Struct):
    sensors: dict[str, msgspec.Raw]


_EPOCH = to_datetime(0)
_ITEMS_DECODER = msgspec.json.Decoder(list[msgspec.Raw])
_READING_DECODER = msgspec.json.Decoder(SentReading)
_READINGS_DECODER = msgspec.json.Decoder(list[SentReading])
_NUMBER_DECODER = msgspec.json.Decoder(float | None)
_DECODE_ERRORS = (msgspec.DecodeError, UnicodeDecodeError)
_FIELD_NAMES = [field.encode_name for field in msgspec.structs.fields(SentReading)]
_UNKNOWN_FIELD_ERROR = re.compile(r"Object contains unknown field `(.*)`", re.DOTALL)
_BAD_VALUE_ERROR = re.compile(r"(.*) - at `\$\.(\w+)(\[\.\.\.\])?`", re.DOTALL)


class TelemetryEndpoint:
    def __init__(self, intake: Intake) -> None:
        self._intake = intake

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "POST":
            await respond_problem(send, 405, "Send readings by POST.", [(b"allow", b"POST")])
            return
        # The headers are reversed so that, if a header is repeated, its first value wins.
        intake, request_headers = self._intake, dict(reversed(scope["headers"]))
        try:
            key = bearer_key(request_headers.get(b"authorization", b"").decode("latin-1"))
            station, rate_limit_headers = await intake.admit(key, intake.addresses.for_request(scope))
            # The body counts against a memory budget that all uploads share.
            with BudgetedBody(intake.body_budget) as budgeted_body:
                body = await budgeted_body.read(scope, receive, MAX_BODY_BYTES)
                received_at = clock.now()
                idempotency_key = request_headers.get(b"idempotency-key", b"").decode("latin-1")
                reports = read_reports(body, received_at)
                warnings = await intake.accept(station, reports, received_at, idempotency_key)
        except Exception as error:
            await respond_to_error(intake, send, error, "Send it as `Authorization: Bearer KEY`.")
        else:
            response = _AcceptedResponse(len(reports), station.report_every, warnings)
            await respond(send, 202, msgspec.json.encode(response), headers=rate_limit_headers)


def read_reports(body: bytes, received_at: Millis) -> Reports:
    """Parses and validates a request body.

    The fast paths run first. Only a body that fails there is split into items, so that each error can name
    its item and field.
    """
    is_array = body.lstrip().startswith(b"[")
    if is_array:
        if columns := _valid_columns(body, received_at):
            return columns
    elif isinstance(parsed := _parse_reading(body), Report):
        report, errors = validate_report(parsed, received_at, in_batch=False)
        if not errors:
            return [report]
    return validate_items(_split_items(body, is_array), _parse_reading, received_at, in_batch=is_array)


def _valid_columns(body: bytes, received_at: Millis) -> Columns | None:
    """Fast path for a large array. Returns None if the readings must be validated one by one."""
    # A reading is one JSON object, or two if it has `sensors`. Counting the objects first bounds the memory
    # that decoding uses.
    if not MIN_BATCH_READINGS <= body.count(b"{") <= 2 * MAX_READINGS:
        return None
    try:
        parsed = _READINGS_DECODER.decode(body)
    except _DECODE_ERRORS:
        return None
    timestamps = [reading.time for reading in parsed if reading.time is not None]
    if not MIN_BATCH_READINGS <= len(timestamps) == len(parsed) <= MAX_READINGS:
        return None
    return valid_columns(_as_millis(timestamps), parsed, received_at)


def _as_millis(timestamps: list[datetime]) -> Integers:
    """Equivalent to calling `to_millis` on each timestamp, but twice as fast."""
    since_epoch = [timestamp - _EPOCH for timestamp in timestamps]
    seconds = np.array([delta.days * 86_400 + delta.seconds for delta in since_epoch], np.int64)
    return seconds * 1000 + np.array([delta.microseconds for delta in since_epoch], np.int64) // 1000


def _parse_reading(item: bytes | msgspec.Raw) -> Report | FieldError:
    try:
        *values, time = msgspec.structs.astuple(_READING_DECODER.decode(item))
    except _DECODE_ERRORS as error:
        return _explain_decode_error(str(error), item)
    return Report(time and to_millis(time), Measurements(*values))


def _split_items(body: bytes, is_array: bool) -> list[msgspec.Raw]:
    try:
        items = _ITEMS_DECODER.decode(body) if is_array else [msgspec.json.decode(body, type=msgspec.Raw)]
    except msgspec.DecodeError as error:
        raise RejectedBodyError(400, f"The body is not JSON: {error}") from None
    except RecursionError:
        raise RejectedBodyError(
            400, "The body is nested too deeply; only `sensors` may be an object."
        ) from None
    check_reading_count(len(items))
    return items


def _explain_decode_error(error: str, item: bytes | msgspec.Raw) -> FieldError:
    """Rewrites a msgspec error message as an error that names the field and suggests a fix."""
    if unknown := _UNKNOWN_FIELD_ERROR.fullmatch(error):
        name = unknown[1][:80]
        if name.partition(".")[0] in MEASUREMENT_KINDS:
            return FieldError(name, f"{name} is an unknown field; put it in sensors")
        return FieldError(name, f"{name} is an unknown field; the fields are {', '.join(_FIELD_NAMES)}")
    if bad_value := _BAD_VALUE_ERROR.fullmatch(error):
        problem, field_name, is_inside_sensors = bad_value.groups()
        if field_name == "time":
            return FieldError("time", "time must be RFC 3339 with an offset, such as 2026-03-01T12:00:00Z")
        name = (is_inside_sensors and _first_bad_sensor(item)) or field_name
        return FieldError(name, f"{name}: {problem:.120}")
    return FieldError(None, f"a reading must be a JSON object in UTF-8: {error:.120}")


def _first_bad_sensor(item: bytes | msgspec.Raw) -> str | None:
    """Finds the sensor with the invalid value, because msgspec's error does not name the key of a dict."""
    name = None
    try:
        for name, value in msgspec.json.decode(item, type=_RawSensors).sensors.items():  # noqa: B007
            _NUMBER_DECODER.decode(value)
    except (*_DECODE_ERRORS, RecursionError):
        return name and name[:80]
    return None
