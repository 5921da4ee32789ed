import pytest

from core import clock
from core.clock import DAY, HOUR, MINUTE
from core.weather.forecast_alerts import ForecastThresholds
from core.weather.forecasts import Step, new_forecast
from core.weather.providers import MET_NORWAY, OPEN_METEO
from stores import locations
from stores.alerts import events, forecast_state
from tests.support.fixtures import embedded_only, eventually, running
from workers import forecast_alerts, forecasts

START = 20_000 * DAY
CALM = {"temperature": 10.0, "wind_speed": 3.0, "wind_gust": 5.0, "precipitation": 0.0}


def forecast(issued, hours, source=OPEN_METEO, start=START, **severe):
    steps = [Step(start + n * HOUR, 0, 60, **CALM | (severe if n in hours else {})) for n in range(120)]
    return new_forecast(source, "bay", issued, steps, [], issued)


class Bay:
    """Drives the forecast alerts of one location. Each method returns the alert events that it caused."""

    def __init__(self, connections):
        self._connections, self._limits, self._cursor = (
            connections,
            ForecastThresholds.from_settings(connections.settings),
            0,
        )

    async def receive_forecast(self, minute, hours=(), issued=None, **severe):
        now, write = START + minute * MINUTE, self._connections.database.write
        await write(forecasts.apply, [forecast(issued or now, hours, **severe)])
        await write(forecast_alerts.evaluate_locations, ["bay"], self._limits, now)
        return await self.new_events()

    async def at(self, hour):
        await forecast_alerts.evaluate_due(self._connections, self._limits, START + hour * HOUR)
        return await self.new_events()

    async def new_events(self):
        page = await self._connections.database.read(events.page, self._cursor, 100)
        self._cursor = page.end
        return [f"{one.change} {one.alert.end_reason or one.alert.headline}" for one in page.events]


@pytest.fixture
async def bay(connections):
    place = locations.Location("bay", "Bay", locations.LocationKind.SITE, None, None, 0, 0, "UTC")
    await connections.database.write(locations.add, [place])
    return Bay(connections)


@embedded_only
@pytest.mark.parametrize(
    ("severe", "headline"),
    [
        ({"wind_speed": 17.2}, "Wind of up to 17 m/s is forecast."),
        ({"temperature": 38.0}, "Heat of up to 38 °C is forecast."),
        ({"temperature": -25.0}, "Cold of down to -25 °C is forecast."),
        ({"precipitation": 5.0}, "Rain or snow of 50 mm in 24 hours is forecast."),
    ],
)
async def test_a_threshold_raises_one_alert_that_lasts_through_its_period(bay, severe, headline):
    assert await bay.receive_forecast(0, range(20, 30), **severe) == [f"RAISED {headline}"]
    assert [new_events for hour in range(1, 30) for new_events in await bay.at(hour)] == []
    assert await bay.at(30) == ["ENDED EXPIRED"]


@embedded_only
async def test_only_a_significant_change_updates_the_alert(bay):
    assert len(await bay.receive_forecast(0, [10], wind_gust=25.0)) == 1
    for minute, (hour, gust) in enumerate([(10, 24.0), (11, 26.0), (10, None), (9, 23.0), (10, 25.0)], 1):
        assert await bay.receive_forecast(minute, [hour], wind_gust=gust) == []
    assert await bay.receive_forecast(6, source=MET_NORWAY) == []
    worse = ["UPDATED Wind gusts of up to 33 m/s are forecast."]
    assert await bay.receive_forecast(7, [10], wind_gust=33.0) == worse
    assert await bay.receive_forecast(8, [16], wind_gust=33.0) == worse
    assert await bay.receive_forecast(9) == ["ENDED CLEARED"]
    assert await bay.receive_forecast(10, [10], issued=START + 8 * MINUTE, wind_gust=40.0) == []


@embedded_only
async def test_the_clock_brings_hours_into_the_horizon_until_the_forecast_is_too_old(bay):
    assert await bay.receive_forecast(0, [60, 110], wind_gust=30.0) == []
    assert await bay.at(11) == []
    assert await bay.at(12) == ["RAISED Wind gusts of up to 30 m/s are forecast."]
    assert await bay.at(60) == []
    assert await bay.at(70) == ["ENDED EXPIRED"]


async def test_the_worker_evaluates_a_forecast_once_it_is_stored(bay, connections):
    now = clock.now()
    storm = forecast(now, [10], start=now, wind_gust=30.0)
    async with running(connections, forecast_alerts):
        await connections.database.write(lambda c: connections.log.stage(c, forecasts.apply(c, [storm])))
        assert await eventually(bay.new_events) == ["RAISED Wind gusts of up to 30 m/s are forecast."]


async def test_stored_forecasts_are_evaluated_again_when_a_threshold_has_changed(bay, connections):
    async def restart(minute, **changed):
        connections.settings = connections.settings.model_copy(update=changed)
        *_, clock_job = forecast_alerts.tasks(connections)
        await clock_job.run(START + minute * MINUTE)
        return await bay.new_events()

    assert await restart(0) == []
    assert await bay.receive_forecast(0, [10], temperature=-12.0) == []
    assert await restart(1) == []
    assert await connections.database.read(forecast_state.due, START + HOUR, 10) == ["bay"]
    assert await restart(2, forecast_alert_cold=-10) == ["RAISED Cold of down to -12 °C is forecast."]
    assert await restart(3, forecast_alert_heat=37) == []
    assert await restart(4, forecast_alert_cold=-20) == ["ENDED CLEARED"]


@embedded_only
@pytest.mark.parametrize(
    ("severe", "system", "headline"),
    [
        ({"wind_gust": 30.0}, "NAUTICAL", "Wind gusts of up to 58 kt are forecast."),
        ({"temperature": -30.0}, "IMPERIAL", "Cold of down to -22 °F is forecast."),
        ({"temperature": -30.0}, "UK", "Cold of down to -30 °C is forecast."),
        ({"precipitation": 60.0}, "IMPERIAL", "Rain or snow of 2.4 inches in 24 hours is forecast."),
    ],
)
async def test_the_headline_is_written_in_each_system_of_units(bay, connections, severe, system, headline):
    await bay.receive_forecast(0, [10], **severe)
    [event] = (await connections.database.read(events.page, 0, 100)).events
    assert event.alert.in_units(system).headline == headline
