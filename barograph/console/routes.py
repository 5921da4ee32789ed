"""Serves the console, Barograph's web interface, from the files in `static/`.

The console is a browser application that reads and writes weather data only through /graphql.
"""

from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

import msgspec

from barograph.serving.process import Process
from core.http.asgi import Receive, Scope, Send, header, respond, respond_problem
from core.settings import Settings
from core.weather.measurements import MEASUREMENT_KINDS, Aggregation

STATIC_FOLDER = Path(__file__).with_name("static")
PREFIX = "/console/"
# We avoid `mimetypes` because its results depend on the machine, and browsers run a module only if it is
# served with a JavaScript type.
MEDIA_TYPES = {
    ".html": b"text/html; charset=utf-8",
    ".js": b"text/javascript; charset=utf-8",
    ".css": b"text/css; charset=utf-8",
    ".svg": b"image/svg+xml",
    ".json": b"application/json",
}
CONTENT_SECURITY_POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    b"manifest-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    b"require-trusted-types-for 'script'; trusted-types push-worker"
)
_HEADERS = (
    (b"content-security-policy", CONTENT_SECURITY_POLICY),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"permissions-policy", b"geolocation=(self)"),
    # File names carry no version, so browsers must revalidate each file by its ETag.
    (b"cache-control", b"no-cache"),
)


class _StaticFile(NamedTuple):
    body: bytes
    media_type: bytes
    etag: str


def add_console(process: Process, settings: Settings) -> None:
    """Loads the console's files into memory, and serves them at `/` and under `/console/`."""
    files = {
        PREFIX + path.relative_to(STATIC_FOLDER).as_posix(): _make_file(path.read_bytes(), path.suffix)
        for path in STATIC_FOLDER.rglob("*")
        if path.suffix in MEDIA_TYPES
    }
    files["/"] = files.pop(f"{PREFIX}index.html")

    def setup_file() -> _StaticFile:
        """Builds `setup.json`, which holds the configuration that the GraphQL API does not expose.

        That is the sign-in options, whether weather is fetched, and which kinds of measurement are on/off
        flags or are summed over time. It is built for each request because the demo's routes are added after
        the console's.
        """
        # The provider is an OpenID Connect identity provider.
        sign_in_options = {"hasProvider": bool(settings.oidc_client_id), "isDemo": "/demo" in process.routes}
        weather_sources = {
            "isLive": settings.live,
            "fetchesWeather": bool(settings.forecast_providers) or "metar" in settings.providers,
        }
        measurement_kinds = {
            "flagKinds": [name for name, kind in MEASUREMENT_KINDS.items() if kind.is_flag],
            "summedKinds": [
                name for name, kind in MEASUREMENT_KINDS.items() if kind.aggregation is Aggregation.SUM
            ],
        }
        return _make_file(msgspec.json.encode(sign_in_options | weather_sources | measurement_kinds), ".json")

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        file = setup_file() if scope["path"] == f"{PREFIX}setup.json" else files.get(scope["path"])
        if file is None:
            await respond_problem(send, 404, "The console has no such file.")
        elif scope["method"] not in ("GET", "HEAD"):
            await respond_problem(send, 405, "Send this request by GET.", [(b"allow", b"GET, HEAD")])
        else:
            await _send_file(file, scope, send)

    process.routes["/"] = process.prefix_routes[PREFIX] = serve


def _make_file(body: bytes, suffix: str) -> _StaticFile:
    return _StaticFile(body, MEDIA_TYPES[suffix], f'"{blake2b(body, digest_size=12).hexdigest()}"')


async def _send_file(file: _StaticFile, scope: Scope, send: Send) -> None:
    headers = [*_HEADERS, (b"etag", file.etag.encode())]
    if file.etag in (header(scope, b"if-none-match") or ""):
        await send({"type": "http.response.start", "status": 304, "headers": headers})
        await send({"type": "http.response.body", "body": b""})
    else:
        await respond(send, 200, file.body, file.media_type, headers)
