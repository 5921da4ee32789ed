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
# Room for 5,000 readings with every standard field. A sensor adds its name and 13 bytes.
MAX_MESSAGE_BYTES = 2**20
MAX_CALLS = 20_000
# Beyond the station's own interval between reports.
SILENT_STREAM_SECONDS = 3600
OPTIONS = [
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    # The copies of a process share the port.
    ("grpc.so_reuseport", 1),
    # Windows then stay small, so what we have not asked for yet waits at the sender.
    ("grpc.http2.bdp_probe", 0),
    # Frees the streams of stations that lost power.
    ("grpc.keepalive_time_ms", 120_000),
]
_CODES = {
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
        self._idle: set[asyncio.Timeout] = set()
        self._slots = ReadSlots()
        self._body_seconds = intake.client_settings.body_timeout
        options = [
            *OPTIONS,
            ("grpc.server_handshake_timeout_ms", _milliseconds(intake.client_settings.header_timeout)),
            ("grpc.max_connection_idle_ms", _milliseconds(intake.client_settings.idle_timeout)),
            ("grpc.max_allowed_incoming_connections", descriptors.grpc_connections()),
        ]
        # On the wire a unary call is a stream of one. Taking it as such checks the key before the message.
        methods: dict[str, Any] = {
            "Send": grpc.stream_unary_rpc_method_handler(self._send),
            "Stream": grpc.stream_stream_rpc_method_handler(self._stream),
        }
        handler = grpc.method_handlers_generic_handler(SERVICE, methods)
        self._server = grpc.aio.server(handlers=[handler], options=options, maximum_concurrent_rpcs=MAX_CALLS)

    async def open(self, address: str) -> int:
        """Takes `host:port`, and returns the port."""
        try:
            port = self._server.add_insecure_port(address)
        except RuntimeError:
            raise BadInputError(f"cannot listen on {address}; see --host and --grpc-port") from None
        await self._server.start()
        return port

    async def close(self, seconds: float) -> None:
        """Answers the batches in hand, and tells every stream to come back later."""
        if not self._closing:
            self._closing = True
            for waiting in self._idle:
                if not waiting.expired():
                    waiting.reschedule(0)
        await self._server.stop(seconds)

    async def _send(self, _: object, context: Any) -> bytes:
        async with _answering_refusals(self._intake, context):
            sender = self._sender(context)
            code = (await self._intake.authenticate(*sender)).code
            async with self._message_deadline(self._body_seconds), self._slots.for_send(code):
                message = await context.read()
            return _encoded(await self._take(sender, message if isinstance(message, bytes) else b""))

    async def _stream(self, _: object, context: Any) -> None:
        async with _answering_refusals(self._intake, context):
            sender = self._sender(context)
            station = await self._intake.authenticate(*sender)
            interval = station.report_every
            with self._slots.for_stream(station.code):
                while True:
                    async with self._message_deadline(interval + SILENT_STREAM_SECONDS):
                        message = await context.read()
                    if not isinstance(message, bytes):
                        return
                    # Asking each time lets a revocation and a new `reportEvery` reach an open stream.
                    receipt = await self._take(sender, message)
                    del message  # An idle stream holds nothing.
                    interval = receipt.report_every
                    try:
                        async with asyncio.timeout(self._body_seconds):
                            await context.write(_encoded(receipt))
                    except TimeoutError:
                        detail = f"No receipt was read for {self._body_seconds:g} seconds. Read each one."
                        raise RefusedBodyError(408, detail) from None

    @asynccontextmanager
    async def _message_deadline(self, seconds: float) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(0 if self._closing else seconds) as waiting:
                self._idle.add(waiting)
                try:
                    yield
                finally:
                    self._idle.discard(waiting)
        except TimeoutError:
            if self._closing:
                raise UnavailableError("the server is stopping") from None
            detail = f"No whole batch arrived within {seconds:g} seconds. Call again, with smaller batches."
            raise RefusedBodyError(408, detail) from None

    async def _take(self, sender: _Sender, message: bytes) -> Any:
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
        # Such as ipv4:192.0.2.1:5000 or ipv6:%5B2001:db8::1%5D:5000.
        peer = unquote(context.peer()).partition(":")[2]
        forwarded_for = [value for name, value in metadata if name == "x-forwarded-for"]
        key = bearer_key(dict(metadata).get("authorization"))
        return _Sender(key, self._intake.addresses.behind(peer, forwarded_for))


@asynccontextmanager
async def _answering_refusals(intake: Intake, context: Any) -> AsyncIterator[None]:
    given = dict(context.invocation_metadata() or ()).get(request_ids.HEADER, "")
    with request_ids.identified(given.encode(errors="replace")) as id:
        # Among the first metadata, it would keep the sender's library from retrying.
        trailing = ((request_ids.HEADER, id),)
        context.set_trailing_metadata(trailing)
        try:
            yield
        except Exception as error:
            intake.refusals[outcome(error)] += 1
            if isinstance(error, grpc.aio.BaseError):  # The call has ended already.
                raise
            code, detail, more = _refusal(error)
            await context.abort(code, detail, (*trailing, *more))


def _refusal(error: Exception) -> tuple[grpc.StatusCode, str, tuple[tuple[str, str], ...]]:
    if isinstance(error, UnknownKeyError):
        hint = "Send it as the metadata `authorization: Bearer KEY`."
        return grpc.StatusCode.UNAUTHENTICATED, f"{error} {hint}", ()
    if isinstance(error, RateLimitedError):
        return grpc.StatusCode.RESOURCE_EXHAUSTED, str(error), _retry_in(error.retry_seconds)
    if isinstance(error, RefusedBodyError):
        return _CODES.get(error.status, grpc.StatusCode.INVALID_ARGUMENT), str(error), ()
    if isinstance(error, UnavailableError):
        return grpc.StatusCode.UNAVAILABLE, explain_outage(error), _retry_in(RETRY_SECONDS)
    logger.error("a call failed", exc_info=error)
    return grpc.StatusCode.INTERNAL, "Internal server error.", ()


def _encoded(receipt: Any) -> bytes:
    return bytes(receipt.SerializeToString())


def _milliseconds(seconds: float) -> int:
    """The library takes a C int."""
    return min(round(seconds * 1000), 2**31 - 1)


def _retry_in(seconds: int) -> tuple[tuple[str, str], ...]:
    return ("retry-after", str(seconds)), ("grpc-retry-pushback-ms", str(seconds * 1000))
