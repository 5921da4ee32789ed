"""Rules on a location's current conditions, and on forecasts."""

from core import clock
from core.clock import DAY, HOUR
from core.events.changes import CHANGES, INVALIDATE_ALL_TAG, change_messages
from core.weather.providers import MET_NORWAY, METAR, OPEN_METEO
from ingest.crawlers.crawler import resolve_locations
from stores import air_quality, demand
from stores.bookkeeping import losses
from stores.locations import points
from tests.support.fixtures import embedded_only, eventually, running
from tests.workers.rules.helpers import START, Farm, forecast, reading
from workers import current, point_expiry


async def test_a_town_follows_its_nearest_station_whatever_the_others_say(farm):
    assert await farm.add_rule("temperature", below=0, at="town") == []
    assert await farm.series("temperature", [-1, 5, -2], source="hill") == [
        "RAISED 0",
        "CLEARED 1",
        "RAISED 2",
    ]
    assert (farm.last.location, farm.last.description) == (
        "town",
        "Measured by hill on Fri 00:02, 16.7 km away.",
    )
    assert await farm.send(reading(3, "orchard", temperature=-3)) == []
    for minute in (4, 6):
        assert await farm.send(reading(minute, "hill", temperature=9)) == []
        assert await farm.send(reading(minute + 1, "orchard", temperature=-3)) == []
    assert await farm.send(reading(8, "hill", temperature=-9), reading(9, "orchard", temperature=4)) == [
        "CLEARED 9"
    ]


@embedded_only
async def test_two_stations_at_one_location_do_not_make_its_rule_flap(farm):
    await farm.add_rule("temperature", below=0, at="town")
    events = []
    for minute in range(0, 300, 60):
        events += await farm.send(reading(minute, "cold", at="town", temperature=-5))
        events += await farm.send(reading(minute + 1, "warm", at="town", temperature=5))
        events += await farm.at(minute + 2)
    assert events == ["RAISED 0"]


@embedded_only
async def test_a_rule_moves_on_when_its_station_goes_stale_and_returns_with_it(farm):
    await farm.send(reading(0, "orchard", temperature=-1), reading(0, "hill", temperature=-1))
    assert await farm.add_rule("temperature", below=0, at="town") == ["RAISED 0"]
    await farm.send(reading(100, "hill", temperature=-1))
    assert await farm.at(121) == []
    assert await farm.send(reading(130, "hill", temperature=5)) == ["CLEARED 130"]
    assert await farm.send(reading(140, "orchard", temperature=-1)) == ["RAISED 140"]
    await farm.send(reading(250, "hill", temperature=5))
    assert await farm.at(260) == []
    assert await farm.at(261) == ["SOURCE_LOST 261"]


@embedded_only
async def test_a_nearer_station_that_uploads_its_backlog_does_not_repeat_an_alert(farm):
    await farm.add_rule("temperature", below=0, at="town")
    assert await farm.series("temperature", [-1, 5], source="hill", every=10) == ["RAISED 0", "CLEARED 10"]
    backlog = (reading(minute, received=30, temperature=value) for minute, value in enumerate([-1, 5, -1, 5]))
    assert await farm.send(*backlog) == []


@embedded_only
async def test_a_leak_is_only_taken_from_the_location_itself(farm):
    await farm.add_rule("leak", above=0, at="town")
    assert await farm.send(reading(0, "orchard", temperature=5, leak=1)) == []
    assert await farm.send(reading(1, "cellar", at="town", leak=1)) == ["RAISED 1"]
    assert farm.last.headline == "Mine: Leak at Town is reported."


@embedded_only
async def test_an_airport_that_reports_no_gust_counts_with_its_wind_speed(farm):
    await farm.add_rule("windGust", above=17, at="town")
    assert await farm.send(reading(0, METAR, at="hill", windSpeed=12, windGust=20)) == ["RAISED 0"]
    calm = [reading(minute, METAR, at="hill", windSpeed=5) for minute in (30, 60)]
    assert await farm.send(*calm) == ["CLEARED 60"]


@embedded_only
async def test_without_a_station_a_rule_uses_the_models_estimate_and_says_so(farm):
    await farm.add_rule("temperature", below=0, at="town")
    assert await farm.send(forecast(0, temperature={2: -2, 3: -2})) == []
    assert await farm.at(120) == ["RAISED 120"]
    assert farm.last.headline == "Mine: Temperature at Town reached an estimated -2 °C, below 0 °C."
    assert await farm.at(200) == await farm.at(240) == []
    assert await farm.at(255) == ["CLEARED 255"]
    await farm.send(reading(256, temperature=5))
    assert await farm.send(forecast(257, temperature={4: -9, 5: -9})) == await farm.at(270) == []


@embedded_only
async def test_estimates_cover_rain_and_air_quality(farm):
    await farm.send(forecast(0, precipitation={0: 8, 1: 8}))
    await farm.add_rule("precipitation", above=10, sum_minutes=120, at="town")
    assert await farm.at(75) == []
    assert await farm.at(90) == ["RAISED 90"]
    await farm.write(air_quality.put, {"town": [air_quality.AirQualityHour(START + HOUR, pm25=80)]})
    assert await farm.add_rule("pm25", above=35, at="town") == ["RAISED 90"]
    [row] = await farm.read(demand.due, demand.Subject.AIR_QUALITY, farm.now, 10)
    assert row.location == "town"


async def test_a_forecast_rule_is_raised_as_frost_enters_its_horizon_and_expires_after_it(farm):
    await farm.send(forecast(0, temperature={20: -1, 21: -3}))
    assert await farm.add_rule("temperature", below=0, forecast_hours=12, at="town") == []
    assert await farm.at(7 * 60 + 45) == []
    assert await farm.at(8 * 60) == ["RAISED 480"]
    assert farm.last.headline == "Mine: Temperature at Town is forecast to reach -1 °C, below 0 °C."
    assert farm.last.description == f"Expected from Fri 20:00, according to {OPEN_METEO}."
    assert await farm.at(21 * 60 + 45) == []
    assert await farm.at(22 * 60) == ["EXPIRED 1320"]


@embedded_only
async def test_a_forecast_rule_does_not_flap_between_runs_or_providers(farm):
    await farm.add_rule("temperature", below=0, forecast_hours=12)
    assert await farm.send(forecast(0, at="orchard", temperature={11: -1})) == ["RAISED 0"]
    assert await farm.send(forecast(1, at="orchard", temperature={11: 1.9})) == []
    assert await farm.send(forecast(2, at="orchard", temperature={14: -1})) == []
    assert await farm.send(forecast(3, MET_NORWAY, at="orchard")) == []
    assert await farm.send(forecast(4, at="orchard", temperature={11: -5})) == ["UPDATED 4"]
    assert await farm.send(forecast(5, at="orchard", temperature={8: -5})) == ["UPDATED 5"]
    assert await farm.send(forecast(6, at="orchard", temperature={8: 2})) == ["CLEARED 6"]


@embedded_only
async def test_a_forecast_rule_can_have_a_total_or_a_duration(farm):
    await farm.send(forecast(0, temperature={3: -1, 5: -1, 6: -1}, precipitation={3: 6, 5: 6}))
    rule = {"at": "town", "forecast_hours": 12}
    assert await farm.add_rule("precipitation", above=10, sum_minutes=120, **rule) == []
    assert await farm.add_rule("precipitation", above=10, sum_minutes=180, **rule) == ["RAISED 0"]
    assert await farm.add_rule("temperature", below=0, for_minutes=121, **rule) == []
    assert await farm.add_rule("temperature", below=0, for_minutes=120, **rule) == ["RAISED 0"]
    assert farm.last.starts_at == START + 5 * HOUR


@embedded_only
async def test_a_forecast_reaches_every_rule_of_a_popular_location(farm, monkeypatch):
    monkeypatch.setattr("workers.rules.reviews.RULES_PER_WRITE", 2)
    for _ in range(5):
        await farm.add_rule("temperature", below=0, forecast_hours=12, at="town")
    assert await farm.send(forecast(0, temperature={3: -1})) + await farm.at(0) == ["RAISED 0"] * 5


@embedded_only
async def test_a_point_with_a_rule_is_crawled_and_does_not_expire(farm):
    point = "geo:10.00,10.00"
    await farm.add_rule("temperature", below=0, at=point)
    crawled, _ = await farm.read(resolve_locations, ["subscribed"])
    assert [location.id for location in crawled] == [point]
    await point_expiry.expire_points(farm.connections, START + 8 * DAY)
    assert await farm.read(points.in_use, [point])
    await farm.change(farm.rule, lambda review: review.stop(review.stored[farm.rule.id]))
    await point_expiry.expire_points(farm.connections, START + 16 * DAY)
    assert not await farm.read(points.in_use, [point])


@embedded_only
async def test_the_next_nights_frost_is_another_alert(farm):
    await farm.send(forecast(0, temperature={2: -1, 3: -1, 5: -1, 26: -1, 27: -1}))
    assert await farm.add_rule("temperature", below=0, forecast_hours=36, at="town") == ["RAISED 0"]
    assert await farm.at(4 * 60) == await farm.at(5 * 60 + 45) == []
    assert await farm.at(6 * 60) == ["EXPIRED 360", "RAISED 360"]
    assert farm.last.starts_at == START + 26 * HOUR
    assert await farm.at(7 * 60) == []


@embedded_only
async def test_a_rule_finds_its_nearer_station_after_changes_were_lost(farm):
    await farm.send(reading(0, "orchard", humidity=50), reading(0, "hill", temperature=5))
    await farm.add_rule("temperature", below=0, at="town")
    await farm.write(current.apply, await farm.store(reading(1, "orchard", temperature=-5)))
    await farm.write(farm.consumers[CHANGES.name].apply, [INVALIDATE_ALL_TAG])
    assert await farm.events() == ["RAISED 1"]


async def test_the_consumer_of_changes_starts_on_a_log_that_was_trimmed_before_an_upgrade(connections):
    log, consumer = connections.log, Farm(connections).consumers[CHANGES.name]
    await log.prepare([CHANGES])
    await log.append(change_messages(["current:town"]))
    await log.trim(CHANGES.name, set(), clock.now() + HOUR)
    await log.append(change_messages(["current:town"]))

    async def has_caught_up():
        return not await log.lag(consumer.name, CHANGES)

    async with running(connections, consumer):
        await eventually(has_caught_up)
    assert not await connections.database.read(lambda c: c.execute(losses.losses.select()).all())
