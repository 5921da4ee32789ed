"""The `Telemetry` service of `schema/telemetry.proto`."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, NamedTuple
from urllib.parse import unquote

import grpc

from core import clock, descriptors, request_ids
from core.errors import BadInputError, UnavailableError
from core.rates.limiter import RateLimitedError
from ingest.doors.grpc_messages import Receipt, read_batch
from ingest.doors.grpc_slots import ReadSlots
from ingest.doors.outcomes import outcome
from ingest.intake import RETRY_SECONDS, Intake, RefusedBodyError, UnknownKeyError, bearer_key, explain_outage

SERVICE = "barograph.v1.Telemetry"
# This fits 5,000 readings with every standard field. Each extra sensor adds its name and 13 bytes.
MAX_MESSAGE_BYTES = 2**20
MAX_CALLS = 20_000
# A stream is closed after it has been idle for this long plus the station's reporting interval.
SILENT_STREAM_SECONDS = 3600
OPTIONS = [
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

logger = logging.getLogger(__name__)


class _Sender(NamedTuple):
    key: str
    address: str


class GrpcDoor:
    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._closing = False
        self._read_timeouts: set[asyncio.Timeout] = set()
        self._slots = ReadSlots()
        self._body_seconds = intake.client_settings.body_timeout
        options = [
            *OPTIONS,
            ("grpc.server_handshake_timeout_ms", _milliseconds(intake.client_settings.header_timeout)),
            ("grpc.max_connection_idle_ms", _milliseconds(intake.client_settings.idle_timeout)),
            ("grpc.max_allowed_incoming_connections", descriptors.grpc_connections()),
        ]
        # On the wire, a unary call is a stream of one message. Handling `Send` as a stream lets us check the
        # key before we read the message.
        methods: dict[str, Any] = {
            "Send": grpc.stream_unary_rpc_method_handler(self._send),
            "Stream": grpc.stream_stream_rpc_method_handler(self._stream),
        }
        handler = grpc.method_handlers_generic_handler(SERVICE, methods)
        self._server = grpc.aio.server(handlers=[handler], options=options, maximum_concurrent_rpcs=MAX_CALLS)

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
            sender = self._sender(context)
            code = (await self._intake.authenticate(*sender)).code
            async with self._message_deadline(self._body_seconds), self._slots.for_send(code):
                message = await context.read()
            return _encode_receipt(
                await self._store_batch(sender, message if isinstance(message, bytes) else b"")
            )

    async def _stream(self, _: object, context: Any) -> None:
        async with _handle_errors(self._intake, context):
            sender = self._sender(context)
            station = await self._intake.authenticate(*sender)
            interval = station.report_every
            with self._slots.for_stream(station.code):
                while True:
                    async with self._message_deadline(interval + SILENT_STREAM_SECONDS):
                        message = await context.read()
                    if not isinstance(message, bytes):
                        return
                    # Each batch is authenticated again, so a revoked key or a new `reportEvery` also reaches
                    # an open stream.
                    receipt = await self._store_batch(sender, message)
                    del message  # An idle stream must not keep its last message in memory.
                    interval = receipt.report_every
                    try:
                        async with asyncio.timeout(self._body_seconds):
                            await context.write(_encode_receipt(receipt))
                    except TimeoutError:
                        detail = f"No receipt was read for {self._body_seconds:g} seconds. Read each one."
                        raise RefusedBodyError(408, detail) from None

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
            raise RefusedBodyError(408, detail) from None

    async def _store_batch(self, sender: _Sender, message: bytes) -> Any:
        self._intake.bodies.take(len(message))
        try:
            station = (await self._intake.admit(*sender)).station
            received_at = clock.now()
            reports, idempotency_key = read_batch(message, received_at)
            warnings = await self._intake.accept(station, reports, received_at, idempotency_key)
        finally:
            self._intake.bodies.give_back(len(message))
        return Receipt(accepted=len(reports), report_every=station.report_every, warnings=warnings)

    def _sender(self, context: Any) -> _Sender:
        metadata = context.invocation_metadata() or ()
        # The peer looks like ipv4:192.0.2.1:5000 or ipv6:%5B2001:db8::1%5D:5000.
        peer = unquote(context.peer()).partition(":")[2]
        forwarded_for = [value for name, value in metadata if name == "x-forwarded-for"]
        key = bearer_key(dict(metadata).get("authorization"))
        return _Sender(key, self._intake.addresses.behind(peer, forwarded_for))


@asynccontextmanager
async def _handle_errors(intake: Intake, context: Any) -> AsyncIterator[None]:
    """Gives the call a request id. Counts any exception, and converts it into a gRPC status."""
    client_request_id = dict(context.invocation_metadata() or ()).get(request_ids.HEADER, "")
    with request_ids.identified(client_request_id.encode(errors="replace")) as id:
        # The id goes in the trailing metadata, because sending initial metadata would stop the client library
        # from retrying the call.
        trailing = ((request_ids.HEADER, id),)
        context.set_trailing_metadata(trailing)
        try:
            yield
        except Exception as error:
            intake.refusals[outcome(error)] += 1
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
    if isinstance(error, RefusedBodyError):
        return _GRPC_STATUSES.get(error.status, grpc.StatusCode.INVALID_ARGUMENT), str(error), ()
    if isinstance(error, UnavailableError):
        return grpc.StatusCode.UNAVAILABLE, explain_outage(error), _retry_metadata(RETRY_SECONDS)
    logger.error("a call failed", exc_info=error)
    return grpc.StatusCode.INTERNAL, "Internal server error.", ()


def _encode_receipt(receipt: Any) -> bytes:
    return bytes(receipt.SerializeToString())


def _milliseconds(seconds: float) -> int:
    """Caps the result at the largest C int, which is the type that the gRPC library takes."""
    return min(round(seconds * 1000), 2**31 - 1)


def _retry_metadata(seconds: int) -> tuple[tuple[str, str], ...]:
    return ("retry-after", str(seconds)), ("grpc-retry-pushback-ms", str(seconds * 1000))
