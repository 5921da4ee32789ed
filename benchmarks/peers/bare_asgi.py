"""A minimal ASGI app, which shows the most that Barograph's HTTP server can do with no application code.

`python -m benchmarks.peers.bare_asgi FILE PORT` reads each request and responds with the file.
"""

import sys
from pathlib import Path

import uvloop

from benchmarks.peers.asgi_server import serve
from core.http.asgi import App, Receive, Scope, Send


def bare_app(body: bytes) -> App:
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        await receive()
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    return app


if __name__ == "__main__":
    uvloop.run(serve(bare_app(Path(sys.argv[1]).read_bytes()), int(sys.argv[2])))
