"""Builds a densely populated SQLite installation, in which every list field of the API returns a long list.

There are 200 stations at the 100 locations nearest to New York, and a tenth of them are at the central
location. Every station has five years of daily summaries and a month of hourly summaries. Five stations at
the central location have five years of hourly summaries. Each location has a forecast, air quality, 10
official warnings with long texts, and posts that share other posts.
"""

import random
from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import Connection

from core import clock
from core.clock import DAY, HOUR, MINUTE, Millis, rfc3339
from core.connections import Connections
from core.events.posts import MAX_POST_LENGTH
from core.events.traffic import Totals, TrendKind
from core.security.identity import Identity
from core.weather.alerts import NO_LOCATION, Alert, AlertChange, AlertKind, Change, Severity, private_alert_id
from core.weather.areas.records import Area
from core.weather.events import Condition, Measurements, new_reading
from core.weather.forecasts import Step, new_forecast
from core.weather.providers import OPEN_METEO
from core.weather.rules.criteria import Criterion
from core.weather.rules.records import Rule
from core.weather.rules.wording import Basis, Finding
from core.weather.topics import WEATHER, by_location
from core.weather.warnings.shapes import Polygon, Shapes
from core.weather.warnings.zones import NamedZone
from stores import air_quality, current, forecasts, trending
from stores.air_quality import AirQualityHour
from stores.alerts import areas, events, rules, subscriptions, zone_names
from stores.bookkeeping import lags
from stores.deliveries import endpoints
from stores.feed import follows, posts
from stores.history import summaries
from stores.history.spans import UNBOUNDED, Origin, Span
from stores.locations.geometry import Circle
from stores.locations.search import Search, find
from stores.stations import registry
from stores.users import profiles, saved_locations
from tests.support.fixtures import eventually, running
from tests.support.history import store
from tests.support.official_warnings import add_areas
from workers import history

CENTRE = (40.71, -74.01)
USER = "spotter0"
HISTORY_DAYS = 1826  # The number of days in five years.
_LOCATIONS, _STATIONS = 100, 200
_STATIONS_AT_CENTRE, _STATIONS_WITH_ALL_HOURS = 20, 5
_WARNING_AREAS, _OUTLINE_VERTICES = 40, 3000
_NAMED_ZONES = 5000
_LONDON_ID = "2643743"
# A query that makes the server load every subgraph.
EVERY_SUBGRAPH = """{ trendingTags(last: {length: 1, unit: DAYS}) { name } feed { nodes { author { name }
  location { name alerts { id } stations { history(from: "2020-01-01", to: "2020-01-01") { high } } } } } }"""
_USERS, _POSTS, _WARNINGS_PER_LOCATION = 50, 12_000, 10


class Dataset(NamedTuple):
    place: str
    """The id of the central location."""
    station_key: str
    """The API key of a station outside the area, which has sent no readings."""
    samples: dict[str, list[object]]
    """Sample argument values, keyed by the name of their scalar type."""

    @property
    def two_days(self) -> str:
        """An ordinary large query: two days of hourly data for every station."""
        # The first two samples are the current hour and the same hour two days ago.
        end, start = self.samples["DateTime"][:2]
        series = f'series(from: "{start}", to: "{end}") {{ time temperature humidity pressure windSpeed }}'
        return f"{{ stations(first: {_STATIONS}) {{ nodes {{ code {series} }} }} }}"


async def build(connections: Connections) -> Dataset:
    """Adds the dataset to a database that already contains the built-in locations."""
    now = clock.now()
    dataset = await connections.database.write(_build, now)
    # `consumerLags` lists only workers that have consumed a message, so the `history` worker is given one.
    reading = new_reading("mast000", dataset.place, now, Measurements(temperature=11), now)
    await connections.log.append(by_location(WEATHER, [reading]))
    async with running(connections, history):
        await eventually(lambda: lags.measure_all(connections, now))
    return dataset


def _build(connection: Connection, now: Millis) -> Dataset:
    within_500_km = Circle(*CENTRE, 500)
    location_ids = [
        location.id for location in find(connection, Search(near=within_500_km, first=_LOCATIONS))
    ]
    station_locations = [location_ids[0]] * _STATIONS_AT_CENTRE + [
        location_ids[1 + n % (_LOCATIONS - 1)] for n in range(_STATIONS - _STATIONS_AT_CENTRE)
    ]
    # An origin is a location's id and a station's code.
    origins = [Origin(location_id, f"mast{n:03}") for n, location_id in enumerate(station_locations)]
    for location_id, code in origins:
        registry.add_station(connection, code, code, location_id, registry.new_key(), expect_every=None)
    key = registry.new_key()
    # Benchmarks upload through this station to check that ingestion keeps up during a costly query.
    registry.add_station(connection, "witness", None, _LONDON_ID, key, expect_every=None)
    _add_history(connection, origins, now)
    _add_forecasts(connection, location_ids, now)
    _add_warnings(connection, location_ids, now)
    _add_warning_areas(connection)
    _add_rules_and_areas(connection, location_ids, now)
    _add_users_and_posts(connection, location_ids, now)
    _add_traffic(connection, location_ids, now)
    names = [name for name in _random_measurements(random.Random()).by_name() if name != "condition"]
    days_ago = [0, 2, 7, 31, 416, 1400, HISTORY_DAYS]
    return Dataset(
        location_ids[0],
        key,
        {
            "ID": [
                location_ids[0],
                location_ids,
                "station:mast000",
                f"post:{_POSTS}",
                "alert:0-0",
                f"user:{USER}",
                f"geo:{CENTRE[0]},{CENTRE[1]}",
            ],
            "String": ["n", "x", "US", "san", "san jose united states", "0", names],
            "Float": [*CENTRE, -90, 90, -180, 180, 500, 40_000],
            "Date": [rfc3339(now - days * DAY)[:10] for days in days_ago],
            "DateTime": [rfc3339(now // HOUR * HOUR - days * DAY) for days in days_ago],
        },
    )


def _random_measurements(rng: random.Random) -> Measurements:
    return Measurements(
        temperature=round(rng.uniform(10, 12), 1),
        humidity=round(rng.uniform(40, 90), 1),
        pressure=round(rng.uniform(1013, 1013.5), 1),
        wind_speed=round(rng.uniform(1, 4), 1),
        wind_gust=round(rng.uniform(4, 6), 1),
        wind_direction=rng.randrange(360),
        precipitation=0.2,
        uv_index=3,
        battery_voltage=3.7,
        condition=Condition.RAIN,
    )


def _add_history(connection: Connection, origins: list[Origin], now: Millis) -> None:
    """Stores six days of the first station's readings, and three hours of every station's.

    The first station's summaries are then copied to fill every station's older hours and days.
    """
    rng, (location_id, source) = random.Random(1), origins[0]
    times = [(origins[0], timestamp) for timestamp in range(now - 6 * DAY, now - 3 * HOUR, MINUTE)]
    times += [
        (origin, timestamp) for origin in origins for timestamp in range(now - 3 * HOUR, now, 5 * MINUTE)
    ]
    readings = [
        new_reading(code, station_location, timestamp, _random_measurements(rng), timestamp)
        for (station_location, code), timestamp in times
    ]
    store(connection, readings)
    current.record(connection, readings)
    everything = [Span(location_id, source, 0, UNBOUNDED)]
    [hours], [days] = (
        summaries.hours_within(connection, everything),
        summaries.days_within(connection, everything),
    )

    # The first and last days are incomplete, so the third day's summary is the one that is copied.
    def older_days() -> Iterator[summaries.Day]:
        for offset in range(1, HISTORY_DAYS):
            start = days[-1].start - offset * DAY
            yield summaries.Day(
                date.fromordinal(days[-1].date.toordinal() - offset), start, start + DAY, days[2].summary
            )

    for day in older_days():
        summaries.put_days(connection, {(*origin, day.date.toordinal()): day for origin in origins})
    # The offset is in hours before now, and begins just before the three hours that have readings.
    for offset in range(4, 24 * HISTORY_DAYS, 24):
        owners = origins if offset < 24 * 31 else origins[:_STATIONS_WITH_ALL_HOURS]
        starts = [(now // HOUR - n) * HOUR for n in range(offset, offset + 24)]
        day_of_hours = [
            summaries.Hour(timestamp, timestamp + HOUR, rng.choice(hours).summary) for timestamp in starts
        ]
        summaries.put_hours(
            connection, {(*origin, hour.start): hour for hour in day_of_hours for origin in owners}
        )


def _add_forecasts(connection: Connection, location_ids: list[str], now: Millis) -> None:
    issued = now // HOUR * HOUR
    steps = [
        Step(
            timestamp,
            # The step's precipitation covers the 60 minutes before its timestamp.
            minutes_before=60,
            temperature=11.5,
            humidity=70.5,
            pressure=1013.2,
            wind_speed=3.5,
            precipitation=0.2,
            cloud_cover=80,
            visibility=12.5,
            snowfall=1.4,
        )
        for timestamp in range(issued, issued + 16 * DAY, HOUR)
    ]
    forecasts.update_outlooks(
        connection, [new_forecast(OPEN_METEO, id, issued, steps, [], now) for id in location_ids]
    )
    air = [AirQualityHour(step.time, 8.5, 14.5, 60.5, 35, 25) for step in steps[: 5 * 24]]
    air_quality.put(connection, dict.fromkeys(location_ids, air))


def _add_warnings(connection: Connection, location_ids: list[str], now: Millis) -> None:
    """Adds the official warnings. Those of the central location have the longest texts allowed."""
    for number, location_id in enumerate(location_ids):
        text = "Move to higher ground. " * (860 if number == 0 else 60)
        alerts = [
            Alert(
                id=f"{number}-{n}",
                episode_id=f"{number}-{n}",
                location=location_id,
                kind=AlertKind.OFFICIAL,
                severity=Severity.SEVERE,
                headline="Flood",
                source="nws",
                starts_at=now,
                updated_at=now,
                ends_at=now + DAY,
                description=text,
                instruction=text,
                area_description=text,
            )
            for n in range(_WARNINGS_PER_LOCATION)
        ]
        events.record(connection, [Change(AlertChange.RAISED, alert) for alert in alerts], now)


def _add_warning_areas(connection: Connection) -> None:
    """Adds warnings with jagged outlines, in an ocean where they raise no alerts."""
    rng = random.Random(0)

    def outline() -> Shapes:
        ring = [(-45 + rng.random(), -130 + n / _OUTLINE_VERTICES) for n in range(_OUTLINE_VERTICES)]
        return Shapes([Polygon(ring, [])], [])

    add_areas(connection, {f"area-{n}": outline() for n in range(_WARNING_AREAS)})


def _add_rules_and_areas(connection: Connection, location_ids: list[str], now: Millis) -> None:
    """Gives the user as many as allowed. No worker raises an alert for them, so nothing is delivered."""
    hot = Criterion("temperature", is_above=True, threshold=64, forecast_hours=24)
    owned = [
        Rule(f"r{n}", USER, "Heat", Severity.MINOR, hot, location, None, location, "UTC", now)
        for n, location in enumerate(location_ids[: rules.MAX_RULES])
    ]
    for rule in owned:
        rule.begin_episode(Finding(Basis.FORECAST, OPEN_METEO, now, 65), now)
    rules.put(connection, owned)
    codes = tuple(f"ZONE{n}" for n in range(_NAMED_ZONES))
    zone_names.learn(connection, [NamedZone(code, (f"New York {code}",), "office") for code in codes], now)
    for n in range(areas.MAX_AREAS):
        area = Area(f"area:{n}", USER, "County", Severity.MINOR, now, zones=codes[:100])
        areas.add(connection, area, [], area.zones)
        warning = Alert("", "", NO_LOCATION, AlertKind.OFFICIAL, Severity.SEVERE, "Gale", "office", now, now)
        active = (
            replace(warning, id=private_alert_id(area.id, number), owner=area.owner)
            for number in range(_WARNINGS_PER_LOCATION)
        )
        events.record(connection, [Change(AlertChange.RAISED, alert) for alert in active], now)


def _add_users_and_posts(connection: Connection, location_ids: list[str], now: Millis) -> None:
    keys = [f"spotter{n}" for n in range(_USERS)]
    for key in keys:
        profiles.ensure(connection, Identity(f"user:{key}", now + DAY), now)
    for key in keys[1:]:
        follows.add(connection, USER, key)
        follows.add(connection, key, USER)
    for location_id in location_ids:
        saved_locations.save(connection, USER, location_id, now)
        # No wind alert is ever raised here, so nothing is delivered to the endpoints below.
        subscriptions.subscribe(connection, USER, location_id, Severity.EXTREME, [AlertKind.HIGH_WIND])
    for n in range(10):
        # An endpoint with a push key is a Web Push device, and one without is a webhook.
        push_key = b"key" if n % 2 else None
        url = f"https://127.0.0.1/{n}/".ljust(2000, "x")
        endpoint = endpoints.Endpoint(f"e{n}", USER, url, b"secret", push_key, now, events.head(connection))
        channel = endpoint._replace(id=f"c{n}", url=f"ntfy://127.0.0.1/{n}", push_key=None, channel="ntfy")
        for added in (endpoint, channel):
            endpoints.add_endpoint(connection, added, limit=10)
    text = " ".join(f"#hail{n}" for n in range(20)).ljust(MAX_POST_LENGTH, "!")
    posts.put(
        connection,
        [
            posts.Post(
                id=n,
                author=keys[n % _USERS],
                text=text,
                location=location_ids[n // 7 % _LOCATIONS if n % 3 else 0],
                sharing=n - 1 or None,
                created_at=now,
            )
            for n in range(1, _POSTS + 1)
        ],
    )


def _add_traffic(connection: Connection, location_ids: list[str], now: Millis) -> None:
    """Adds the request counts from which trending locations, hashtags and operations are ranked."""
    words = [f"n{n}" for n in range(300)]
    names = {TrendKind.LOCATION: location_ids, TrendKind.TAG: words, TrendKind.OPERATION: words}
    times = [now - n * span for span in (MINUTE, HOUR, DAY) for n in range(30)]
    totals = [
        Totals(f"{kind}{n}", timestamp, kind, dict.fromkeys(kind_names, 5))
        for kind, kind_names in names.items()
        for n, timestamp in enumerate(times)
    ]
    trending.add(connection, totals, now, names_per_day=20_000)
