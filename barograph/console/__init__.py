"""Serves the console, whose modules are in `static/`. It reads and writes through /graphql alone."""

from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

import msgspec

from barograph.serving.process import Process
from core.asgi import Receive, Scope, Send, header, respond, respond_problem
from core.settings import Settings
from core.weather.measurements import KINDS, Aggregation

FOLDER = Path(__file__).with_name("static")
PREFIX = "/console/"
# Not `mimetypes`, which follows the machine's own tables, while browsers run a module of one type only.
MEDIA_TYPES = {
    ".html": b"text/html; charset=utf-8",
    ".js": b"text/javascript; charset=utf-8",
    ".css": b"text/css; charset=utf-8",
    ".svg": b"image/svg+xml",
    ".json": b"application/json",
}
POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    b"manifest-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    b"require-trusted-types-for 'script'; trusted-types push-worker"
)
_HEADERS = (
    (b"content-security-policy", POLICY),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    # The files' names carry no version, so a browser must ask whether each has changed.
    (b"cache-control", b"no-cache"),
)


class _File(NamedTuple):
    body: bytes
    media_type: bytes
    etag: str


def add_console(process: Process, settings: Settings) -> None:
    files = {
        PREFIX + path.relative_to(FOLDER).as_posix(): _file(path.read_bytes(), path.suffix)
        for path in FOLDER.rglob("*")
        if path.suffix in MEDIA_TYPES
    }
    files["/"] = files.pop(f"{PREFIX}index.html")

    def setup() -> _File:
        """What the console cannot learn from the graph. The demo's routes are added after ours."""
        ways = {"hasProvider": bool(settings.oidc_client_id), "isDemo": "/demo" in process.routes}
        kinds = {
            "flagKinds": [name for name, kind in KINDS.items() if kind.is_flag],
            "summedKinds": [name for name, kind in KINDS.items() if kind.aggregation is Aggregation.SUM],
        }
        return _file(msgspec.json.encode(ways | kinds), ".json")

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        file = setup() if scope["path"] == f"{PREFIX}setup.json" else files.get(scope["path"])
        if file is None:
            await respond_problem(send, 404, "The console has no such file.")
        elif scope["method"] not in ("GET", "HEAD"):
            await respond_problem(send, 405, "Send this request by GET.", [(b"allow", b"GET, HEAD")])
        else:
            await _send(file, scope, send)

    process.routes["/"] = process.prefixes[PREFIX] = serve


def _file(body: bytes, suffix: str) -> _File:
    return _File(body, MEDIA_TYPES[suffix], f'"{blake2b(body, digest_size=12).hexdigest()}"')


async def _send(file: _File, scope: Scope, send: Send) -> None:
    headers = [*_HEADERS, (b"etag", file.etag.encode())]
    if file.etag in (header(scope, b"if-none-match") or ""):
        await send({"type": "http.response.start", "status": 304, "headers": headers})
        await send({"type": "http.response.body", "body": b""})
    else:
        await respond(send, 200, file.body, file.media_type, headers)
