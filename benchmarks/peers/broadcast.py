"""The baseline for `benchmarks.subscribers`: a minimal ASGI app that sends one message to every SSE or
WebSocket client when any reading is posted.
"""

import asyncio
import sys

from barograph.serving.process import Process
from barograph.serving.server import Address, fit_to_descriptors, run
from core.http.asgi import Receive, Scope, Send, respond
from core.settings import Settings

# The padding stands in for the fields of a real alert event.
PAYLOAD = '{"change":"RAISED","padding":"%s"}' % ("x" * 270)


async def assemble(process: Process, _: bool) -> None:
    """Registers the routes. The server also passes whether this is its first process, which does not matter
    here.
    """
    reading_posted = asyncio.Event()

    async def receive_reading(scope: Scope, receive: Receive, send: Send) -> None:
        await respond(send, 202, b"{}")
        reading_posted.set()

    async def stream(scope: Scope, receive: Receive, send: Send) -> None:
        headers = [(b"content-type", b"text/event-stream")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": b"", "more_body": True})
        await reading_posted.wait()
        await send({"type": "http.response.body", "body": PAYLOAD.encode(), "more_body": True})
        while (await receive())["type"] != "http.disconnect":
            pass

    async def socket(scope: Scope, receive: Receive, send: Send) -> None:
        await receive()
        await send({"type": "websocket.accept"})
        # Skips the client's messages up to its ping. A message without text, such as a disconnect, also ends
        # the loop.
        while "ping" not in (await receive()).get("text", "ping"):
            pass
        await send({"type": "websocket.send", "text": '{"type":"pong"}'})
        await reading_posted.wait()
        await send({"type": "websocket.send", "text": PAYLOAD})
        await receive()

    process.routes |= {"/graphql": stream, "/v1/telemetry": receive_reading}
    process.websocket_routes["/graphql"] = socket


if __name__ == "__main__":
    # The connection limits are lowered to fit within the process's limit on open files.
    _, client_limits = fit_to_descriptors(Settings())
    run(Address("127.0.0.1", int(sys.argv[1])), process_count=1, assemble=assemble, limits=client_limits)
