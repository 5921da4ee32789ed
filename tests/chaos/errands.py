"""Writes whose effects pass through the workers. Each returns once a client can see its effect."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from core.clock import HOUR, MINUTE, now, rfc3339
from core.tasks import until_available
from core.weather.forecasts import Step, stamp_forecast
from core.weather.providers import OPEN_METEO
from core.weather.topics import READINGS
from core.weather.warnings.bulletins import to_messages
from ingest.readers.nws import read_nws
from tests.chaos.api import HISTORY_HANG_SECONDS, Kind
from tests.chaos.audit import Told, told
from tests.chaos.cases import ELASTICSEARCH, KAFKA, POSTGRES
from tests.chaos.readers import ALERT, LOCATION, LONDON, UNCACHED
from tests.warnings import collection, feature

CURRENT = Kind(
    "conditions", {POSTGRES, LOCATION}, "query ($id: ID!) { location(id: $id) { current { time } } }"
)
RAIN = Kind(
    "rain",
    {POSTGRES},
    """query ($id: ID!, $from: DateTime!, $to: DateTime!) {
      station(id: $id) { series(from: $from, to: $to) { precipitation } } }""",
    bound=HISTORY_HANG_SECONDS,
)
SEARCH = Kind(
    "searching",
    {LOCATION},
    "query ($text: String) { locations(search: $text, first: 1) { id current { time } } }",
    **UNCACHED,
)
POST = Kind("posting", {POSTGRES}, 'mutation { createPost(text: "Hail #storm") { id } }', caller="spotter")
LIKE = Kind("liking", {POSTGRES}, "mutation ($id: ID!) { likePost(id: $id) { id } }", caller="reader")
FEED = Kind("following", {POSTGRES}, "{ feed { nodes { id } } }", caller="reader")
LIKES = Kind("likes", {POSTGRES}, "query ($id: ID!) { post(id: $id) { likeCount } }")
CAPTURE = Kind("capturing", {KAFKA}, path="/v1/requests", caller="operator")
TOP = Kind(
    "operations",
    {POSTGRES},
    "{ trendingOperations(k: 100, last: {length: 3, unit: HOURS}) { name count } }",
    caller="operator",
)
GALE = (("HIGH_WIND", "RAISED"), ("HIGH_WIND", "ENDED"))


async def until(is_so):
    while not is_so():  # noqa: ASYNC110
        await asyncio.sleep(0.1)


async def heard(world, site, *changes):
    wanted = {Told(site.code, *change) for change in changes}
    world.due_alerts |= wanted
    await until(lambda: all(wanted <= set(map(told, one.heard)) for one in world.subscribers))


async def _append(world, messages):
    """As a crawler or an import does."""
    await until_available("the suite", partial(world.connections.log.append, messages))


async def storm(world, site):
    """A gale, and enough calm to end it. It begins first, since other errands look for these readings."""
    for minutes_ago, speed in ((50, 40), (45, 5), (10, 5)):
        site.take(now() - minutes_ago * MINUTE, windSpeed=speed)
    await site.report()
    await heard(world, site, *GALE)


async def webhook(world, site):
    wanted = {Told(site.code, *change) for change in GALE}
    await until(lambda: wanted <= set(map(told, world.outside.delivered.values())))


async def _reported(site):
    await until(lambda: site.acknowledged == site.taken)


async def conditions(world, site):
    await _reported(site)
    await world.api.until(CURRENT, lambda data: _is_newest(data["location"], site), id=site.code)


async def history(world, site):
    def is_whole(data):
        return sum(hour["precipitation"] or 0 for hour in data["station"]["series"]) >= len(site.taken)

    await _reported(site)
    span = {"from": rfc3339(now() - 3 * HOUR), "to": rfc3339(now() + HOUR)}
    await world.api.until(RAIN, is_whole, id=site.code, **span)


async def weather_in_search(world, site):
    await _reported(site)
    await world.api.until(
        SEARCH, lambda data: any(_is_newest(one, site) for one in data["locations"]), text=site.code
    )


async def misspelled_search(world, site=None):
    """Only the index forgives it."""
    await world.api.until(
        SEARCH, lambda data: [one["id"] for one in data["locations"]] == [LONDON], text="Londom"
    )


async def severe_forecast(world, site):
    steps = [Step(now() // HOUR * HOUR + hours * HOUR, 60, wind_speed=28) for hours in range(6, 12)]
    await _append(
        world, READINGS.messages(site.code, [stamp_forecast(OPEN_METEO, site.code, now(), steps, [], now())])
    )
    await heard(world, site, ("FORECAST", "RAISED"))


def warning_over(site):
    corners = [(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)]
    ring = [[site.longitude + east / 10, site.latitude + north / 10] for east, north in corners]
    return feature(f"warning-{site.code}", "", rings=[ring])


async def official_warning(world, site):
    await _append(world, to_messages(one.bulletin for one in read_nws(collection(warning_over(site)))))
    await heard(world, site, ("OFFICIAL", "RAISED"))


async def post_in_feed(world, site):
    post = (await world.api.ask(POST))["createPost"]
    await world.api.until(FEED, lambda data: post in data["feed"]["nodes"])


async def like(world, site):
    id = (await world.api.ask(POST))["createPost"]["id"]
    await world.api.ask(LIKE, id=id)
    world.liked.append(id)
    await world.api.until(LIKES, lambda data: data["post"]["likeCount"], id=id)


async def captured_request(world, site):
    # In a minute that has ended, so that the archive takes it at its next run.
    time = rfc3339(now() - 2 * MINUTE)
    await world.api.insist(CAPTURE, {"requestId": site.code, "operation": site.code, "time": time})
    world.captured.append(site.code)
    await world.api.until(
        TOP, lambda data: any(one["name"] == site.code for one in data["trendingOperations"])
    )


def _is_newest(place, site):
    return place["current"] == {"time": site.taken[-1]["time"]}


class Errand(NamedTuple):
    run: Callable
    needs: set[str]
    """Without any other part it must still get done."""


_LOGGED = {KAFKA, POSTGRES}
_WEATHER = {*_LOGGED, "worker:pipeline"}
ERRANDS = [
    Errand(storm, {*_WEATHER, "worker:alerts", ALERT}),
    Errand(webhook, {*_WEATHER, "worker:alerts", "worker:deliveries"}),
    Errand(conditions, {*_WEATHER, "worker:current", LOCATION}),
    Errand(history, {*_WEATHER, "worker:history"}),
    Errand(weather_in_search, {*_WEATHER, "worker:current", "worker:search-index", LOCATION}),
    Errand(misspelled_search, {ELASTICSEARCH, LOCATION}),
    Errand(severe_forecast, {*_WEATHER, "worker:forecasts", "worker:forecast-alerts", ALERT}),
    Errand(official_warning, {*_LOGGED, "worker:warnings", ALERT}),
    Errand(post_in_feed, {*_LOGGED, "worker:feeds"}),
    Errand(like, {*_LOGGED, "worker:likes"}),
    Errand(captured_request, {*_LOGGED, "worker:trending"}),
]
