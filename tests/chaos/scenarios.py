"""End-to-end scenarios that the chaos suite runs before, during and after an outage.

Each scenario makes a write that passes through the workers, and returns once a client can see its effect. Its
arguments are the running test environment and a station that no earlier run has used.
"""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from core.clock import HOUR, MINUTE, now, rfc3339
from core.runtime.tasks import retry_until_available
from core.weather.forecasts import Step, new_forecast
from core.weather.providers import OPEN_METEO
from core.weather.topics import READINGS
from core.weather.warnings.bulletins import to_messages
from ingest.parsers.nws import read_nws
from tests.chaos.api import HISTORY_HANG_SECONDS, RequestType
from tests.chaos.audit import AlertKey, alert_key
from tests.chaos.cases import ELASTICSEARCH, KAFKA, POSTGRES
from tests.chaos.readers import ALERT, LOCATION, LONDON, UNCACHED
from tests.support.official_warnings import collection, feature

CURRENT = RequestType(
    "conditions", {POSTGRES, LOCATION}, "query ($id: ID!) { location(id: $id) { current { time } } }"
)
RAIN = RequestType(
    "rain",
    {POSTGRES},
    """query ($id: ID!, $from: DateTime!, $to: DateTime!) {
      station(id: $id) { series(from: $from, to: $to) { precipitation } } }""",
    time_limit=HISTORY_HANG_SECONDS,
)
SEARCH = RequestType(
    "searching",
    {LOCATION},
    "query ($text: String) { locations(search: $text, first: 1) { id current { time } } }",
    **UNCACHED,
)
POST = RequestType(
    "posting", {POSTGRES}, 'mutation { createPost(text: "Hail #storm") { id } }', caller="spotter"
)
LIKE = RequestType("liking", {POSTGRES}, "mutation ($id: ID!) { likePost(id: $id) { id } }", caller="reader")
FEED = RequestType("following", {POSTGRES}, "{ feed { nodes { id } } }", caller="reader")
LIKES = RequestType("likes", {POSTGRES}, "query ($id: ID!) { post(id: $id) { likeCount } }")
CAPTURE = RequestType("capturing", {KAFKA}, path="/v1/requests", caller="operator")
TOP = RequestType(
    "operations",
    {POSTGRES},
    "{ trendingOperations(k: 100, last: {length: 3, unit: HOURS}) { name count } }",
    caller="operator",
)
GALE = (("HIGH_WIND", "RAISED"), ("HIGH_WIND", "ENDED"))


async def until(condition):
    while not condition():  # noqa: ASYNC110
        await asyncio.sleep(0.1)


async def expect_alerts(environment, station, *changes):
    """Records the `(kind, change)` alert events as expected, and waits until every subscriber has received
    them.
    """
    expected = {AlertKey(station.code, *change) for change in changes}
    environment.expected_alerts |= expected
    await until(
        lambda: all(
            expected <= set(map(alert_key, subscriber.received)) for subscriber in environment.subscribers
        )
    )


async def _append(environment, messages):
    """Appends messages directly to the event log, as a crawler or an import does."""
    await retry_until_available("the suite", partial(environment.connections.log.append, messages))


async def storm(environment, station):
    """Reports a gale, followed by enough calm readings to end its alert. This scenario must start first,
    because others wait for these readings.
    """
    for minutes_ago, speed in ((50, 40), (45, 5), (10, 5)):
        station.queue_reading(now() - minutes_ago * MINUTE, windSpeed=speed)
    await station.report()
    await expect_alerts(environment, station, *GALE)


async def webhook(environment, station):
    expected = {AlertKey(station.code, *change) for change in GALE}
    await until(lambda: expected <= set(map(alert_key, environment.external.delivered.values())))


async def _wait_until_acknowledged(station):
    await until(lambda: station.acknowledged == station.readings)


async def conditions(environment, station):
    await _wait_until_acknowledged(station)
    await environment.api.until(
        CURRENT, lambda data: _shows_newest_reading(data["location"], station), id=station.code
    )


async def history(environment, station):
    def is_complete(data):
        return sum(hour["precipitation"] or 0 for hour in data["station"]["series"]) >= len(station.readings)

    await _wait_until_acknowledged(station)
    span = {"from": rfc3339(now() - 3 * HOUR), "to": rfc3339(now() + HOUR)}
    await environment.api.until(RAIN, is_complete, id=station.code, **span)


async def weather_in_search(environment, station):
    await _wait_until_acknowledged(station)
    await environment.api.until(
        SEARCH,
        lambda data: any(_shows_newest_reading(location, station) for location in data["locations"]),
        text=station.code,
    )


async def misspelled_search(environment, station=None):
    """Searches with a typo, which only Elasticsearch tolerates. The SQL fallback does not."""
    await environment.api.until(
        SEARCH, lambda data: [location["id"] for location in data["locations"]] == [LONDON], text="Londom"
    )


async def severe_forecast(environment, station):
    steps = [Step(now() // HOUR * HOUR + hours * HOUR, 60, wind_speed=28) for hours in range(6, 12)]
    await _append(
        environment,
        READINGS.messages(station.code, [new_forecast(OPEN_METEO, station.code, now(), steps, [], now())]),
    )
    await expect_alerts(environment, station, ("FORECAST", "RAISED"))


def warning_over(station):
    corners = [(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)]
    ring = [[station.longitude + east / 10, station.latitude + north / 10] for east, north in corners]
    return feature(f"warning-{station.code}", "", rings=[ring])


async def official_warning(environment, station):
    await _append(
        environment, to_messages(item.bulletin for item in read_nws(collection(warning_over(station))))
    )
    await expect_alerts(environment, station, ("OFFICIAL", "RAISED"))


async def post_in_feed(environment, station):
    post = (await environment.api.query(POST))["createPost"]
    await environment.api.until(FEED, lambda data: post in data["feed"]["nodes"])


async def like(environment, station):
    id = (await environment.api.query(POST))["createPost"]["id"]
    await environment.api.query(LIKE, id=id)
    environment.liked.append(id)
    await environment.api.until(LIKES, lambda data: data["post"]["likeCount"], id=id)


async def captured_request(environment, station):
    # The time is in a minute that has ended, so that the archive worker includes the request in its next run.
    time = rfc3339(now() - 2 * MINUTE)
    await environment.api.send_with_retries(
        CAPTURE, {"requestId": station.code, "operation": station.code, "time": time}
    )
    environment.captured.append(station.code)
    await environment.api.until(
        TOP, lambda data: any(item["name"] == station.code for item in data["trendingOperations"])
    )


def _shows_newest_reading(location, station):
    return location["current"] == {"time": station.readings[-1]["time"]}


class Scenario(NamedTuple):
    run: Callable
    needs: set[str]
    """The components that the scenario needs. It must complete while any other component is down."""


_LOG_SERVERS = {KAFKA, POSTGRES}
_WEATHER_PIPELINE = {*_LOG_SERVERS, "worker:pipeline"}
SCENARIOS = [
    Scenario(storm, {*_WEATHER_PIPELINE, "worker:alerts", ALERT}),
    Scenario(webhook, {*_WEATHER_PIPELINE, "worker:alerts", "worker:deliveries"}),
    Scenario(conditions, {*_WEATHER_PIPELINE, "worker:current", LOCATION}),
    Scenario(history, {*_WEATHER_PIPELINE, "worker:history"}),
    Scenario(weather_in_search, {*_WEATHER_PIPELINE, "worker:current", "worker:search-index", LOCATION}),
    Scenario(misspelled_search, {ELASTICSEARCH, LOCATION}),
    Scenario(severe_forecast, {*_WEATHER_PIPELINE, "worker:forecasts", "worker:forecast-alerts", ALERT}),
    Scenario(official_warning, {*_LOG_SERVERS, "worker:warnings", ALERT}),
    Scenario(post_in_feed, {*_LOG_SERVERS, "worker:feeds"}),
    Scenario(like, {*_LOG_SERVERS, "worker:likes"}),
    Scenario(captured_request, {*_LOG_SERVERS, "worker:trending"}),
]
