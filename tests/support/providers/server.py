"""The HTTP server that answers as every provider, and enforces their keys, quotas and rules."""

import asyncio
import re
import threading
from collections import defaultdict
from concurrent.futures import Future
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from email.utils import formatdate
from functools import partial
from http import HTTPStatus

import msgspec
from aiohttp import web

from core import clock
from core.clock import DAY, HOUR, MINUTE, SECOND
from tests.support.providers import met_norway, noaa, open_meteo

# Open-Meteo resets each counter when the UTC minute, hour or day changes.
_PERIODS = {
    "minute": (MINUTE, "Minutely API request limit exceeded. Please try again in one minute."),
    "hour": (HOUR, "Hourly API request limit exceeded. Please try again in the next hour."),
    "day": (DAY, "Daily API request limit exceeded. Please try again tomorrow."),
}
MAX_CONCURRENT_REQUESTS = 5
MET_NORWAY_LIFETIME = 30 * MINUTE


@dataclass
class RecordedRequest:
    path: str
    query: dict[str, str]
    headers: dict[str, str]
    time: int
    """When it arrived, in epoch milliseconds."""
    status: int | None = None
    """None until it is answered."""
    weight: float = 0
    """The calls that Open-Meteo counts for it."""


class ProviderServer:
    """A test may change the public attributes at any time.

    `requests`, `delay` and `fail` are by name: forecast, archive, air, met-norway, metar, nws-points and
    nws-alerts.
    """

    def __init__(self):
        self.url = None
        self.requests = defaultdict(list)
        self.delay = {}
        """The seconds to wait before answering."""
        self.fail = {}
        """The status to answer with, in place of data."""
        self.quotas = {"minute": 600, "hour": 5000, "day": 10_000}
        """Open-Meteo's limits without a key. Its three APIs share them."""
        self.key = None
        """The valid Open-Meteo key. Once it is set the server is the customer host, which requires it."""
        self.key_includes_archive = True
        self.archive_delay_days = 5
        """The archive has nulls from the UTC midnight this many days before today's."""
        self.elevation = lambda point: 25.0
        """The metres above sea level at a (latitude, longitude)."""
        self.warnings = []
        """NWS's active alerts, as GeoJSON features. See `tests.support.official_warnings.feature`."""
        self.now = clock.now
        self._spent = defaultdict(float)
        self._concurrent_requests = 0

    @property
    def settings(self):
        return {
            "open_meteo_url": f"{self.url}/v1/forecast",
            "open_meteo_archive_url": f"{self.url}/v1/archive",
            "open_meteo_air_url": f"{self.url}/v1/air-quality",
            "met_norway_url": f"{self.url}/weatherapi/locationforecast/2.0/complete",
            "metar_url": f"{self.url}/api/data/metar",
            "nws_url": self.url,
        }

    @property
    def environment(self):
        return {f"BAROGRAPH_{name.upper()}": url for name, url in self.settings.items()}

    @property
    def calls(self):
        """The calls that Open-Meteo has counted."""
        return sum(request.weight for name in open_meteo.APIS for request in self.requests[name])

    @property
    def refused(self):
        """The number of 429 responses."""
        return sum(request.status == 429 for requests in list(self.requests.values()) for request in requests)

    def application(self):
        application = web.Application(handler_args={"max_line_size": 65_536})
        for name, path, answer in (
            ("forecast", "/v1/forecast", self._open_meteo),
            ("archive", "/v1/archive", self._open_meteo),
            ("air", "/v1/air-quality", self._open_meteo),
            ("met-norway", "/weatherapi/locationforecast/2.0/complete", self._met_norway),
            ("metar", "/api/data/metar", self._metar),
            ("nws-points", "/points/{point}", self._nws_point),
            ("nws-alerts", "/alerts/active", self._nws_alerts),
        ):
            application.router.add_get(path, partial(self._handle, name, answer))
        return application

    async def _handle(self, name, answer, http_request):
        query = {key: ",".join(http_request.query.getall(key)) for key in http_request.query}
        request = RecordedRequest(http_request.path, query, http_request.headers.copy(), self.now())
        self.requests[name].append(request)
        is_limited = name in open_meteo.APIS and not self.key
        response = self._open_meteo_refusal() if is_limited else None
        if response is None:
            self._concurrent_requests += is_limited
            try:
                await asyncio.sleep(self.delay.get(name, 0))
                response = _failure(name, self.fail[name]) if self.fail.get(name) else answer(name, request)
            finally:
                self._concurrent_requests -= is_limited
        request.status = response.status
        return response

    def _open_meteo_refusal(self):
        # The check comes before a request is counted, so the request that crosses a limit is still answered.
        for period, (length, reason) in _PERIODS.items():
            if period in self.quotas and self._spent[period, self.now() // length] >= self.quotas[period]:
                return _open_meteo_error(429, reason)
        if self._concurrent_requests >= MAX_CONCURRENT_REQUESTS:
            return _open_meteo_error(429, "Too many concurrent requests")
        return None

    def _open_meteo(self, name, request):
        key = request.headers.get("X-Api-Key") or request.query.get("apikey")
        if self.key and key is None:
            return _open_meteo_error(401, "API key required. Please add &apikey= to the URL.")
        if key != self.key:
            return _open_meteo_error(400, "The supplied API key is invalid.")
        if key and name == "archive" and not self.key_includes_archive:
            return _open_meteo_error(
                403, "This API endpoint requires the API Professional or Enterprise plan"
            )
        now = self.now()
        # The models end before the last day that may be requested does.
        days_of_data = {"forecast": 15.5, "air": 5, "archive": -self.archive_delay_days}[name]
        data_end = (now // DAY + days_of_data) * DAY // SECOND
        try:
            document, weight = open_meteo.build_reply(
                open_meteo.APIS[name], request.query, now // SECOND, data_end, self.elevation
            )
            if not key and weight > self.quotas.get("hour", weight):
                raise open_meteo.BadRequestError(
                    "Your API call requests too much data. "
                    "Please reduce the number of variables, locations and/or weather models."
                )
            response, request.weight = _json(document), weight
        except open_meteo.BadRequestError as error:
            response, request.weight = _open_meteo_error(400, str(error)), 0 if key else 1
        for period, (length, _) in _PERIODS.items():
            self._spent[period, now // length] += request.weight
        return response

    def _met_norway(self, _, request):
        # The first word is the product and its version, which is no way to reach anyone.
        if not re.search(r"\s.*\w\.[a-z]", request.headers.get("User-Agent", ""), re.IGNORECASE):
            return web.Response(status=403, text="403 Forbidden: the User-Agent names no contact")
        texts = [request.query.get(name, "") for name in ("lat", "lon")]
        if not (point := _parse_point(texts)):
            return web.Response(status=400, text="400 Bad Request: lat and lon are missing or out of range")
        if any(len(text.partition(".")[2]) > 4 for text in texts):
            return web.Response(status=403, text="403 Forbidden: a coordinate has more than 4 decimals")
        now = self.now()
        headers = {
            name: formatdate(time / SECOND, usegmt=True)
            for name, time in (
                ("Date", now),
                ("Expires", now + MET_NORWAY_LIFETIME),
                ("Last-Modified", now // HOUR * HOUR),
            )
        }
        if request.headers.get("If-Modified-Since") == headers["Last-Modified"]:
            return web.Response(status=304, headers=headers)
        return _json(met_norway.build_reply(point, self.elevation(point), now), headers=headers)

    def _metar(self, _, request):
        query = request.query
        if not query.get("ids") or query.get("format", "raw") != "raw":
            return _json({"status": "error", "error": "Expected ids, and the format raw"}, 400)
        reports = noaa.metar_reports(
            query["ids"].upper().split(","), float(query.get("hours", 0)), self.now()
        )
        return web.Response(text="\n".join(reports) + "\n") if reports else web.Response(status=204)

    def _nws_point(self, _, request):
        if not request.headers.get("User-Agent"):
            return web.Response(status=403, text="Access Denied")
        point = _parse_point(request.path.removeprefix("/points/").split(","))
        if not point or not noaa.zones_at(point):
            return _json({"title": "Data Unavailable For Requested Point", "status": 404}, 404)
        shortest = "/points/" + ",".join(f"{degrees:.4f}".rstrip("0").rstrip(".") for degrees in point)
        if request.path != shortest:
            return web.Response(status=301, headers={"Location": shortest})
        return _json(noaa.point_reply(point, self.url), content_type="application/geo+json")

    def _nws_alerts(self, _, request):
        if not request.headers.get("User-Agent"):
            return web.Response(status=403, text="Access Denied")
        document = {"type": "FeatureCollection", "features": list(self.warnings)}
        return _json(document, content_type="application/geo+json")


def _parse_point(texts):
    try:
        latitude, longitude = map(float, texts)
    except ValueError:
        return None
    return (latitude, longitude) if abs(latitude) <= 90 and abs(longitude) <= 180 else None


def _json(document, status=200, content_type="application/json", headers=None):
    body = msgspec.json.encode(document)
    return web.Response(body=body, status=status, content_type=content_type, headers=headers)


def _open_meteo_error(status, reason):
    return _json({"error": True, "reason": reason}, status)


def _failure(name, status):
    reasons = {429: _PERIODS["minute"][1], 503: "The service is overloaded"}
    if name in open_meteo.APIS and status in reasons:
        return _open_meteo_error(status, reasons[status])
    return web.Response(status=status, text=HTTPStatus(status).phrase)


@contextmanager
def running_providers(port=0):
    """Runs the server on loopback in its own thread, so that it answers while the test blocks."""
    server, started = ProviderServer(), Future()

    async def serve():
        runner = web.AppRunner(server.application(), access_log=None, shutdown_timeout=0.01)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", port).start()
        except OSError as error:
            started.set_exception(error)
            return
        server.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        stopping = asyncio.Event()
        started.set_result(partial(asyncio.get_running_loop().call_soon_threadsafe, stopping.set))
        await stopping.wait()
        await runner.cleanup()

    thread = threading.Thread(target=lambda: asyncio.run(serve()), name="providers", daemon=True)
    thread.start()
    stop = started.result(timeout=60)
    try:
        yield server
    finally:
        stop()
        thread.join()


@asynccontextmanager
async def provider_server():
    with running_providers() as server:
        yield server
