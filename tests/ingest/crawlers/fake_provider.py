"""A fake weather provider, and a way to crawl it on a simulated clock so that hours pass instantly."""

from importlib import import_module

from aiohttp import web

from core import clock
from core.clock import HOUR, SECOND
from ingest.crawlers.client import open_session
from ingest.crawlers.crawler import Crawler
from stores import providers
from stores.locations import Location, LocationKind

START = clock.now() // HOUR * HOUR
TOWNS = [
    Location(f"t{n}", f"Town {n}", LocationKind.PLACE, "GB", None, n + 0.123456, 0, "UTC", n)
    for n in range(60)
]
LOCATIONS = [
    *TOWNS,
    Location(
        "london", "London", LocationKind.PLACE, "GB", None, 51.5085, -0.1257, "Europe/London", 8_961_989
    ),
    Location(
        "toronto", "Toronto", LocationKind.PLACE, "CA", None, 43.7001, -79.4163, "America/Toronto", 2_600_000
    ),
    Location("EGLL", "Heathrow", LocationKind.AIRPORT, "GB", None, 51.47, -0.46, "Europe/London"),
    Location("KJFK", "Kennedy", LocationKind.AIRPORT, "US", None, 40.64, -73.78, "America/New_York"),
]


def towns(count):
    return [town.id for town in TOWNS[:count]]


def latitudes(request):
    return [float(latitude) for latitude in request.query["latitude"].split(",")]


def open_meteo_response(request):
    hours = [START // SECOND + n * 3600 for n in range(72)]
    block = {
        "hourly": {"time": hours, "temperature_2m": [7.5] * 72},
        "hourly_units": {"temperature_2m": "°C"},
    }
    entries = [
        {"latitude": latitude, "longitude": 0, "utc_offset_seconds": 0} | block
        for latitude in latitudes(request)
    ]
    return web.json_response(entries if len(entries) > 1 else entries[0])


def met_norway_response(request, **headers):
    time = clock.rfc3339(START)
    properties = {
        "meta": {"updated_at": time, "units": {"air_temperature": "celsius"}},
        "timeseries": [{"time": time, "data": {"instant": {"details": {"air_temperature": 3}}}}],
    }
    point = [float(request.query["lon"]), float(request.query["lat"])]
    return web.json_response({"geometry": {"coordinates": point}, "properties": properties}, headers=headers)


class FakeProvider:
    def __init__(self):
        self.now = START
        self.requests = []
        self.times = []
        self.respond = lambda request: (
            open_meteo_response if "latitude" in request.query else met_norway_response
        )(request)

    async def handle(self, request):
        self.requests.append(request)
        self.times.append(self.now)
        response = self.respond(request)
        return response if isinstance(response, web.StreamResponse) else await response

    async def crawl(self, connections, span):
        """Crawls for `span` milliseconds, and returns the provider's status.

        Each call acts like a new process, which knows only what is stored in the database.
        """
        [name] = connections.settings.providers
        provider = import_module(f"ingest.crawlers.{name.replace('-', '_')}").provider(connections)
        crawler, end = Crawler(provider, connections), self.now + span
        await crawler.prepare(self.now)
        async with open_session(connections.settings.provider_contact) as session:
            while (due := crawler.schedule.next_request_at()) is not None and due < end:
                self.now = max(self.now, due)
                if batch := await crawler.take_batch(self.now):
                    await crawler.fetch_batch(session, batch, self.now)
        self.now = end
        [status] = await connections.database.read(providers.statuses)
        return status
