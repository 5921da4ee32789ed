"""The gRPC endpoint for stations' readings: the `Telemetry` service of `schema/telemetry.proto`.

`Send` takes one batch of readings, and `Stream` takes many. Each batch is acknowledged with a `Receipt`. This
module parses the messages, limits the memory that partly received messages use, and runs the server.
"""

import asyncio
import logging
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from sys import intern
from typing import Any, NamedTuple
from urllib.parse import unquote
from weakref import WeakValueDictionary

import grpc
import numpy as np
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessages
from google.protobuf.unknown_fields import UnknownFieldSet

from core import clock
from core.clock import Millis
from core.errors import BadInputError, UnavailableError
from core.observability import request_ids
from core.rates.limiter import RateLimitedError
from core.runtime import descriptors as file_descriptors
from core.runtime.package_data import package_data
from core.weather.batches import MIN_BATCH_READINGS
from core.weather.columns import Columns
from core.weather.events import Condition, Measurements
from core.weather.validation import FieldError
from ingest.intake import (
    RETRY_AFTER_SECONDS,
    Intake,
    RejectedBodyError,
    UnknownKeyError,
    bearer_key,
    check_reading_count,
    error_outcome,
    report_outage,
    validate_items,
)
from ingest.reports import Report, Reports, valid_columns

SERVICE = "barograph.v1.Telemetry"
# This fits 5,000 readings with every standard field. Each extra sensor adds its name and 13 bytes.
MAX_MESSAGE_BYTES = 2**20
MAX_CONCURRENT_CALLS = 20_000
# A stream is closed after it has been idle for this long plus the station's reporting interval.
IDLE_STREAM_SECONDS = 3600
SERVER_OPTIONS = [
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    # Several server processes listen on the same port.
    ("grpc.so_reuseport", 1),
    # This keeps the flow-control windows small, so data that we have not read yet stays at the sender.
    ("grpc.http2.bdp_probe", 0),
    # Keepalive pings free the streams of stations that have lost power.
    ("grpc.keepalive_time_ms", 120_000),
]
# The gRPC status for each HTTP status of a rejected body. Any other becomes INVALID_ARGUMENT.
_GRPC_STATUSES = {
    408: grpc.StatusCode.DEADLINE_EXCEEDED,
    413: grpc.StatusCode.RESOURCE_EXHAUSTED,
    429: grpc.StatusCode.RESOURCE_EXHAUSTED,
}

# The number of `Send` calls that may be read at once, in addition to one for each station.
SHARED_SENDS = 32
# Each waiting call may use 64 KiB, which HTTP/2 lets a client send before the server reads anything.
MAX_WAITING_SENDS = 256
# Two streams are reserved for each station, because after a power cut it reconnects before its old stream is
# detected as dead.
RESERVED_STREAMS = 2
SHARED_STREAMS = 64

# The message classes are built from the descriptor because, unlike generated code, it works with every
# version of protobuf.
DESCRIPTOR = FileDescriptorSet.FromString((package_data("schema") / "telemetry.binpb").read_bytes())
_MESSAGES = GetMessages(DESCRIPTOR.file)
Batch: Any = _MESSAGES["barograph.v1.Batch"]
Receipt: Any = _MESSAGES["barograph.v1.Receipt"]
# The names are cached because a field descriptor creates a new string each time that its name is read.
_FIELD_NAMES = {field: intern(field.name) for field in _MESSAGES["barograph.v1.Reading"].DESCRIPTOR.fields}
CONDITIONS = {
    value.number: Condition(value.name.removeprefix("CONDITION_"))
    for value in Batch.DESCRIPTOR.file.enum_types_by_name["Condition"].values
    if value.number
}

logger = logging.getLogger(__name__)


class _Caller(NamedTuple):
    """The station's secret key as the client sent it, and the client's IP address."""

    key: str
    address: str


class GrpcEndpoint:
    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._closing = False
        self._read_timeouts: set[asyncio.Timeout] = set()
        self._slots = ReadSlots()
        self._body_timeout = intake.client_settings.body_timeout
        options = [
            *SERVER_OPTIONS,
            ("grpc.server_handshake_timeout_ms", _milliseconds(intake.client_settings.header_timeout)),
            ("grpc.max_connection_idle_ms", _milliseconds(intake.client_settings.idle_timeout)),
            ("grpc.max_allowed_incoming_connections", file_descriptors.max_grpc_connections()),
        ]
        # On the wire, a unary call is a stream of one message. Handling `Send` as a stream lets us check the
        # key before we read the message.
        methods: dict[str, Any] = {
            "Send": grpc.stream_unary_rpc_method_handler(self._send),
            "Stream": grpc.stream_stream_rpc_method_handler(self._stream),
        }
        handler = grpc.method_handlers_generic_handler(SERVICE, methods)
        self._server = grpc.aio.server(
            handlers=[handler], options=options, maximum_concurrent_rpcs=MAX_CONCURRENT_CALLS
        )

    async def open(self, address: str) -> int:
        """Starts listening on `host:port`, and returns the port."""
        try:
            port = self._server.add_insecure_port(address)
        except RuntimeError:
            raise BadInputError(f"cannot listen on {address}; see --host and --grpc-port") from None
        await self._server.start()
        return port

    async def close(self, seconds: float) -> None:
        """Gives the batches in progress `seconds` to finish, and tells every stream to reconnect later."""
        if not self._closing:
            self._closing = True
            for timeout in self._read_timeouts:
                if not timeout.expired():
                    timeout.reschedule(0)
        await self._server.stop(seconds)

    async def _send(self, _: object, context: Any) -> bytes:
        async with _handle_errors(self._intake, context):
            caller = self._identify_caller(context)
            station_code = (await self._intake.authenticate(*caller)).code
            async with self._message_deadline(self._body_timeout), self._slots.for_send(station_code):
                message = await context.read()
            return _encode_receipt(
                await self._store_batch(caller, message if isinstance(message, bytes) else b"")
            )

    async def _stream(self, _: object, context: Any) -> None:
        async with _handle_errors(self._intake, context):
            caller = self._identify_caller(context)
            station = await self._intake.authenticate(*caller)
            interval = station.report_every
            with self._slots.for_stream(station.code):
                while True:
                    async with self._message_deadline(interval + IDLE_STREAM_SECONDS):
                        message = await context.read()
                    if not isinstance(message, bytes):
                        return
                    # Each batch is authenticated again, so a revoked key or a changed reporting interval also
                    # applies to an open stream.
                    receipt = await self._store_batch(caller, message)
                    del message  # An idle stream must not keep its last message in memory.
                    interval = receipt.report_every
                    try:
                        async with asyncio.timeout(self._body_timeout):
                            await context.write(_encode_receipt(receipt))
                    except TimeoutError:
                        detail = (
                            f"No receipt was read for {self._body_timeout:g} seconds. Read every receipt."
                        )
                        raise RejectedBodyError(408, detail) from None

    @asynccontextmanager
    async def _message_deadline(self, seconds: float) -> AsyncIterator[None]:
        """Limits the wait for a message. `close` makes this timeout expire at once."""
        try:
            async with asyncio.timeout(0 if self._closing else seconds) as timeout:
                self._read_timeouts.add(timeout)
                try:
                    yield
                finally:
                    self._read_timeouts.discard(timeout)
        except TimeoutError:
            if self._closing:
                raise UnavailableError("the server is stopping") from None
            detail = f"No whole batch arrived within {seconds:g} seconds. Call again, with smaller batches."
            raise RejectedBodyError(408, detail) from None

    async def _store_batch(self, caller: _Caller, message: bytes) -> Any:
        self._intake.body_budget.reserve(len(message))
        try:
            station = (await self._intake.admit(*caller)).station
            received_at = clock.now()
            reports, idempotency_key = read_batch(message, received_at)
            warnings = await self._intake.accept(station, reports, received_at, idempotency_key)
        finally:
            self._intake.body_budget.release(len(message))
        return Receipt(accepted=len(reports), report_every=station.report_every, warnings=warnings)

    def _identify_caller(self, context: Any) -> _Caller:
        metadata = context.invocation_metadata() or ()
        # The peer looks like ipv4:192.0.2.1:5000 or ipv6:%5B2001:db8::1%5D:5000.
        peer = unquote(context.peer()).partition(":")[2]
        forwarded_for = [value for name, value in metadata if name == "x-forwarded-for"]
        key = bearer_key(dict(metadata).get("authorization"))
        return _Caller(key, self._intake.addresses.for_peer(peer, forwarded_for))


class ReadSlots:
    """Limits the memory used by partly received gRPC messages.

    The gRPC library exposes a message only once it is complete, so its bytes cannot be counted as they
    arrive. Instead, each call that is being read takes a slot, which represents one message of the maximum
    size. Some slots are reserved for each station, so other stations cannot lock it out. Beyond those, all
    stations share a pool.
    """

    def __init__(self) -> None:
        self._station_send_slots: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._shared_send_slots = asyncio.Semaphore(SHARED_SENDS)
        self._waiting_sends = 0
        self._streams: Counter[str] = Counter()
        self._shared_streams = 0

    @asynccontextmanager
    async def for_send(self, station: str) -> AsyncIterator[None]:
        """Holds a slot for a `Send` call. If none is free, the call waits for its station's own slot."""
        station_slot = self._station_send_slots.setdefault(station, asyncio.Semaphore(1))
        slot = (
            self._shared_send_slots
            if station_slot.locked() and not self._shared_send_slots.locked()
            else station_slot
        )
        if slot.locked() and self._waiting_sends >= MAX_WAITING_SENDS:
            raise RejectedBodyError(
                429,
                f"{MAX_WAITING_SENDS:,} calls are waiting to be read, the limit. Make one call at a time.",
            )
        self._waiting_sends += 1
        try:
            await slot.acquire()
        finally:
            self._waiting_sends -= 1
        try:
            yield
        finally:
            slot.release()

    @contextmanager
    def for_stream(self, station: str) -> Iterator[None]:
        """Holds a slot for a `Stream` call, or rejects the call if none is free."""
        if self._streams[station] >= RESERVED_STREAMS:
            if self._shared_streams >= SHARED_STREAMS:
                raise RejectedBodyError(
                    429,
                    f"A station may have {RESERVED_STREAMS} streams open, and all stations together "
                    f"{SHARED_STREAMS} more. Send every batch on one stream.",
                )
            self._shared_streams += 1
        self._streams[station] += 1
        try:
            yield
        finally:
            self._streams[station] -= 1
            if self._streams[station] >= RESERVED_STREAMS:
                self._shared_streams -= 1
            elif not self._streams[station]:
                del self._streams[station]


def read_batch(message: bytes, received_at: Millis) -> tuple[Reports, str]:
    """Parses and validates a `Batch`, and returns its readings and its idempotency key.

    A `Report` is one reading as the station sent it: its time, if any, and its values.
    """
    try:
        batch = Batch.FromString(message)
    except DecodeError:
        raise RejectedBodyError(400, "The message is not a Batch of telemetry.proto.") from None
    check_reading_count(len(batch.readings))
    parsed = [_parse_reading(reading) for reading in batch.readings]
    # If there are several readings (`in_batch`), each must have a time.
    reports = _valid_columns(parsed, received_at) or validate_items(
        parsed, lambda item: item, received_at, in_batch=len(parsed) > 1
    )
    return reports, batch.idempotency_key


def _valid_columns(parsed: list[Report | FieldError], received_at: Millis) -> Columns | None:
    """Fast path for a large batch. Returns None if the readings must be validated one by one."""
    # A protobuf Timestamp can hold times that do not fit in an int64 column.
    timed_reports = [
        report
        for report in parsed
        if isinstance(report, Report) and report.time is not None and abs(report.time) < 2**63
    ]
    if not MIN_BATCH_READINGS <= len(timed_reports) == len(parsed):
        return None
    times, values = zip(*timed_reports, strict=True)
    return valid_columns(np.array(times, np.int64), values, received_at)


def _parse_reading(reading: Any) -> Report | FieldError:
    if len(unknown := UnknownFieldSet(reading)):
        return FieldError(None, f"field {unknown[0].field_number} differs from this server's telemetry.proto")
    values = {_FIELD_NAMES[field]: value for field, value in reading.ListFields()}
    if condition := values.get("condition"):
        if condition not in CONDITIONS:
            return FieldError("condition", f"condition {condition} is not in this server's telemetry.proto")
        values["condition"] = CONDITIONS[condition]
    if "sensors" in values:
        values["sensors"] = dict(values["sensors"])
    time = values.pop("time", None)
    return Report(None if time is None else time.seconds * 1000 + time.nanos // 10**6, Measurements(**values))


@asynccontextmanager
async def _handle_errors(intake: Intake, context: Any) -> AsyncIterator[None]:
    """Gives the call a request id. Counts any exception, and converts it into a gRPC status."""
    client_request_id = dict(context.invocation_metadata() or ()).get(request_ids.HEADER, "")
    with request_ids.use_request_id(client_request_id.encode(errors="replace")) as id:
        # The id goes in the trailing metadata, because sending initial metadata would stop the client library
        # from retrying the call.
        trailing = ((request_ids.HEADER, id),)
        context.set_trailing_metadata(trailing)
        try:
            yield
        except Exception as error:
            intake.rejections[error_outcome(error)] += 1
            if isinstance(error, grpc.aio.BaseError):  # The call has ended already.
                raise
            code, detail, extra_metadata = _to_grpc_error(error)
            await context.abort(code, detail, (*trailing, *extra_metadata))


def _to_grpc_error(error: Exception) -> tuple[grpc.StatusCode, str, tuple[tuple[str, str], ...]]:
    if isinstance(error, UnknownKeyError):
        hint = "Send it as the metadata `authorization: Bearer KEY`."
        return grpc.StatusCode.UNAUTHENTICATED, f"{error} {hint}", ()
    if isinstance(error, RateLimitedError):
        return grpc.StatusCode.RESOURCE_EXHAUSTED, str(error), _retry_metadata(error.retry_seconds)
    if isinstance(error, RejectedBodyError):
        return _GRPC_STATUSES.get(error.status, grpc.StatusCode.INVALID_ARGUMENT), str(error), ()
    if isinstance(error, UnavailableError):
        return grpc.StatusCode.UNAVAILABLE, report_outage(error), _retry_metadata(RETRY_AFTER_SECONDS)
    logger.error("a call failed", exc_info=error)
    return grpc.StatusCode.INTERNAL, "Internal server error.", ()


def _encode_receipt(receipt: Any) -> bytes:
    return bytes(receipt.SerializeToString())


def _milliseconds(seconds: float) -> int:
    """Caps the result at the largest C int, which is the type that the gRPC library takes."""
    return min(round(seconds * 1000), 2**31 - 1)


def _retry_metadata(seconds: int) -> tuple[tuple[str, str], ...]:
    return ("retry-after", str(seconds)), ("grpc-retry-pushback-ms", str(seconds * 1000))
