"""Accepts WebSockets, keeps them alive, and closes them."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from core.asgi import Receive, Scope, Send
from core.sse import STALLED_BEATS
from core.tasks import stop
from gateway.service import Service
from gateway.transports.large_requests import LargeRequests
from gateway.transports.socket_messages import PROTOCOL, Close
from gateway.transports.socket_session import Session

INIT_SECONDS = 10.0
_CLOSING_SECONDS = 3.0
_MAX_REASON_BYTES = 123
_STOPPING = (Close.GOING_AWAY, "The server is stopping")


class Sockets:
    """Accepts WebSocket connections, sends their heartbeats, and closes them."""

    def __init__(
        self,
        service: Service,
        max_bytes: int,
        request_memory: LargeRequests,
        heartbeat: float,
        idle_seconds: float,
        check_origin: Callable[[Scope], None],
    ) -> None:
        self._service = service
        self._max_bytes = max_bytes
        self._request_memory = request_memory
        self._heartbeat = heartbeat
        self._idle_seconds = idle_seconds
        self._check_origin = check_origin
        self._sessions: set[Session] = set()
        self._closed = False

    async def serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        await receive()
        offered_protocols = scope["subprotocols"]
        await send(
            {"type": "websocket.accept", "subprotocol": PROTOCOL if PROTOCOL in offered_protocols else None}
        )
        closing: tuple[Close, str] | None
        if PROTOCOL not in offered_protocols:
            closing = Close.WRONG_PROTOCOL, f"Subprotocol not acceptable: offer {PROTOCOL}"
        else:
            closing = _STOPPING if self._closed else await self._run_session(scope, receive, send)
        if closing:
            reason = closing[1].encode()[:_MAX_REASON_BYTES].decode(errors="ignore")
            with suppress(TimeoutError, RuntimeError, OSError):
                async with asyncio.timeout(_CLOSING_SECONDS):
                    await send({"type": "websocket.close", "code": int(closing[0]), "reason": reason})

    def close(self) -> None:
        self._closed = True
        for session in self._sessions:
            session.close(*_STOPPING)

    async def _run_session(self, scope: Scope, receive: Receive, send: Send) -> tuple[Close, str] | None:
        session = Session(self._service, scope, send, self._max_bytes, self._request_memory)
        listener = asyncio.create_task(session.listen(receive, self._check_origin))
        self._sessions.add(session)
        try:
            await self._keep_alive(session)
        finally:
            self._sessions.discard(session)
            await stop(listener)
            await session.end_operations()
        return session.ended.result()

    async def _keep_alive(self, session: Session) -> None:
        await asyncio.wait([session.ended], timeout=INIT_SECONDS)
        if not session.is_acknowledged:
            session.close(Close.INIT_TIMEOUT, "Connection initialisation timeout")
        while not session.ended.done():
            try:
                async with asyncio.timeout(STALLED_BEATS * self._heartbeat):
                    await session.beat()
            except TimeoutError:
                session.close(Close.TRY_AGAIN, "The client is not reading. Connect again, and resume.")
            await asyncio.wait([session.ended], timeout=self._heartbeat)
            if session.seconds_idle() > self._idle_seconds:
                reason = f"Idle for {self._idle_seconds:g} seconds (BAROGRAPH_IDLE_TIMEOUT). Answer pings."
                session.close(Close.IDLE, reason)
