"""The baseline for `benchmarks.subscribers`: a minimal ASGI app that sends one message to every SSE or
WebSocket client when any reading is posted.
"""

import asyncio
import sys

from barograph.serving.process import Process
from barograph.serving.server import Address, fit_to_descriptors, run
from core.http.asgi import Receive, Scope, Send, respond
from core.settings import Settings

PAYLOAD = '{"change":"RAISED","padding":"%s"}' % ("x" * 270)


async def assemble(process: Process, _: bool) -> None:
    raised = asyncio.Event()

    async def receive_reading(scope: Scope, receive: Receive, send: Send) -> None:
        await respond(send, 202, b"{}")
        raised.set()

    async def stream(scope: Scope, receive: Receive, send: Send) -> None:
        headers = [(b"content-type", b"text/event-stream")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": b"", "more_body": True})
        await raised.wait()
        await send({"type": "http.response.body", "body": PAYLOAD.encode(), "more_body": True})
        while (await receive())["type"] != "http.disconnect":
            pass

    async def socket(scope: Scope, receive: Receive, send: Send) -> None:
        await receive()
        await send({"type": "websocket.accept"})
        while "ping" not in (await receive()).get("text", "ping"):
            pass
        await send({"type": "websocket.send", "text": '{"type":"pong"}'})
        await raised.wait()
        await send({"type": "websocket.send", "text": PAYLOAD})
        await receive()

    process.routes |= {"/graphql": stream, "/v1/telemetry": receive_reading}
    process.websocket_routes["/graphql"] = socket


if __name__ == "__main__":
    run(Address("127.0.0.1", int(sys.argv[1])), 1, assemble, fit_to_descriptors(Settings())[1])
