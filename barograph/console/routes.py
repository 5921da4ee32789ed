"""Serves the console, Barograph's web interface, from the files in `static/`.

The console is a browser application that reads and writes weather data only through /graphql.
"""

import asyncio
import gzip
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

import msgspec

from barograph.console import vendor_files
from barograph.serving.process import Process
from core.http.asgi import Headers, Receive, Scope, Send, header, respond, respond_problem
from core.settings import Settings
from core.weather.events import DATA_POINT_NAMES
from core.weather.measurements import CUSTOM, MEASUREMENT_KINDS, Aggregation
from gateway.transports.negotiation import media_ranges

STATIC_FOLDER = Path(__file__).with_name("static")
PREFIX = "/console/"
VENDOR_PREFIX = f"{PREFIX}vendor/"
# We avoid `mimetypes` because its results depend on the machine, and browsers run a module only if it is
# served with a JavaScript type.
MEDIA_TYPES = {
    ".html": b"text/html; charset=utf-8",
    ".js": b"text/javascript; charset=utf-8",
    ".css": b"text/css; charset=utf-8",
    ".svg": b"image/svg+xml",
    ".json": b"application/json",
}
_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src {images}; connect-src 'self'; "
    "manifest-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types push-worker"
)
_HEADERS = (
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
    headers: Headers


def add_console(process: Process, settings: Settings) -> None:
    """Loads the console's files into memory, and serves them at `/` and under `/console/`."""
    files = {
        PREFIX + path.relative_to(STATIC_FOLDER).as_posix(): _make_file(path.read_bytes(), path.suffix)
        for path in STATIC_FOLDER.rglob("*")
        if path.suffix in MEDIA_TYPES
    }
    files["/"] = files.pop(f"{PREFIX}index.html")
    policy = _CONTENT_SECURITY_POLICY.format(images=f"'self' {settings.map_tile_origin or ''}".strip())
    common_headers = [(b"content-security-policy", policy.encode()), *_HEADERS]

    def setup_file() -> _StaticFile:
        """Builds `setup.json`, which holds the configuration that the GraphQL API does not expose.

        That is the sign-in options, whether weather is fetched, the kinds of measurement, and the map's
        tiles. It is built for each request because the demo's routes are added after the console's.
        """
        # The provider is an OpenID Connect identity provider.
        sign_in_options = {"hasProvider": bool(settings.oidc_client_id), "isDemo": "/demo" in process.routes}
        weather_sources = {
            "isLive": settings.live,
            "fetchesWeather": bool(settings.forecast_providers) or "metar" in settings.providers,
        }
        measurement_kinds = {
            "flagKinds": [name for name, kind in MEASUREMENT_KINDS.items() if kind.is_flag],
            # Providers supply these, or they are derived, so no station need list them among its sensors.
            "commonMeasurements": [
                {"name": name, "label": kind.label}
                for name, kind in MEASUREMENT_KINDS.items()
                if name in DATA_POINT_NAMES and name not in ("precipitationTotal", "batteryVoltage")
            ],
        }
        setup = sign_in_options | weather_sources | measurement_kinds | {"map": _map_setup(settings)}
        return _make_file(msgspec.json.encode(setup), ".json")

    async def find_file(scope: Scope) -> _StaticFile | None:
        path = scope["path"]
        if path.startswith(VENDOR_PREFIX):
            # Accept-Encoding has the same syntax as Accept.
            quality, _ = media_ranges(header(scope, b"accept-encoding") or "").get("gzip", (0, 0))
            return await asyncio.to_thread(_vendor_file, path.removeprefix(VENDOR_PREFIX), quality > 0)
        return setup_file() if path == f"{PREFIX}setup.json" else files.get(path)

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        if (file := await find_file(scope)) is None:
            await respond_problem(send, 404, "The console has no such file.")
        elif scope["method"] not in ("GET", "HEAD"):
            await respond_problem(send, 405, "Send this request by GET.", [(b"allow", b"GET, HEAD")])
        else:
            await _send_file(file, common_headers, scope, send)

    process.routes["/"] = process.prefix_routes[PREFIX] = serve


def _map_setup(settings: Settings) -> dict[str, object]:
    return {
        "tiles": settings.map_tiles or None,
        "attribution": settings.map_tile_credit or None,
        "missingPackages": vendor_files.missing_map_packages(),
        # Only these can be compared on a colour scale. A sum or a counter covers a different period at each
        # station, and a direction has no lowest value.
        "measurements": [
            {"name": name, "label": kind.label, "unit": kind.unit}
            for name, kind in MEASUREMENT_KINDS.items()
            if kind.aggregation is Aggregation.MEAN and name != CUSTOM and not kind.is_flag
        ],
    }


def _make_file(body: bytes, suffix: str, headers: Headers = ()) -> _StaticFile:
    return _StaticFile(body, MEDIA_TYPES[suffix], f'"{blake2b(body, digest_size=12).hexdigest()}"', headers)


def _vendor_file(name: str, accepts_gzip: bool) -> _StaticFile | None:
    if (gzipped := vendor_files.read_gzipped(name)) is None:
        return None
    suffix, vary = Path(name).suffix, (b"vary", b"accept-encoding")
    if accepts_gzip:
        return _make_file(gzipped, suffix, [vary, (b"content-encoding", b"gzip")])
    return _make_file(gzip.decompress(gzipped), suffix, [vary])


async def _send_file(file: _StaticFile, common_headers: Headers, scope: Scope, send: Send) -> None:
    headers = [*common_headers, *file.headers, (b"etag", file.etag.encode())]
    if file.etag in (header(scope, b"if-none-match") or ""):
        await send({"type": "http.response.start", "status": 304, "headers": headers})
        await send({"type": "http.response.body", "body": b""})
    else:
        await respond(send, 200, file.body, file.media_type, headers)
