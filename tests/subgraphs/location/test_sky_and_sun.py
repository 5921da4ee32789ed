"""Cloud, snow, daily wind, the sun and `modelled` in a location's forecast and in `today`."""

import msgspec

from core.clock import HOUR
from core.database import rows
from core.weather.current import Observation
from core.weather.events import Measurements
from core.weather.forecasts import Step, new_forecast
from core.weather.outlook import build_outlook
from core.weather.providers import METAR, OPEN_METEO, OPEN_METEO_ARCHIVE
from stores import forecasts as store
from subgraphs.location.converters import station_point
from subgraphs.location.loaders import loaders
from subgraphs.shared.weather import Units
from tests.subgraphs.location.test_forecasts import LONDON, MIDNIGHT, NOW, at_now, query_london, reading
from tests.support.fixtures import embedded_only
from tests.support.history import record

__all__ = ["at_now"]
pytestmark = embedded_only

SKY = {"cloud_cover": 80, "visibility": 1.609, "snowfall": 2.54}
STEPS = [
    Step(MIDNIGHT + n * HOUR, 0, 60, -5, wind_speed=n / 2, wind_gust=n, uv_index=n / 10, **SKY)
    for n in range(25)
]
FORECAST = new_forecast(OPEN_METEO, LONDON, NOW, STEPS, [], NOW)


async def test_a_forecast_has_the_sky_the_sun_and_the_days_highest_wind(connections, run_query, at_now):
    await connections.database.write(store.update_outlooks, [FORECAST])
    day = "{ windSpeed windGust uvIndex snowfall sunrise sunset modelled dataPoints { isDay } }"
    hour = "{ cloudCover visibility snowfall feelsLike isDay modelled distanceKm }"
    weather = await query_london(
        run_query, f"today {day} forecast {day} hourly(hours: 1, units: IMPERIAL) {hour}"
    )

    today = weather["today"]
    assert weather["forecast"] == [today]
    assert list(today.values())[:4] == [12, 24, 2.4, 63.5]
    assert (today["sunrise"][:15], today["sunset"][:15]) == ("2025-10-26T06:4", "2025-10-26T16:4")
    assert today["modelled"]
    assert [point["isDay"] for point in today["dataPoints"]] == [False] * 8 + [True] * 10 + [False] * 7
    assert list(weather["hourly"][0].values()) == [80, 1, 0.1, 11.84, True, True, None]


async def test_an_outlook_from_an_earlier_release_gets_its_daily_wind_from_its_steps(
    connections, run_query, at_now
):
    [entry] = build_outlook([FORECAST], "Europe/London").days
    earlier = {
        "days": [[msgspec.structs.astuple(entry.day)[:7], entry.packed_steps]],
        "sources": [OPEN_METEO],
    }
    await connections.database.write(rows.put, store.outlooks, [(LONDON, msgspec.msgpack.encode(earlier))])

    weather = await query_london(
        run_query, "today { windGust } forecast(units: METRIC_KMH) { high windSpeed uvIndex }"
    )
    assert weather == {
        "today": {"windGust": 24},
        "forecast": [{"high": -5, "windSpeed": 43.2, "uvIndex": 2.4}],
    }


async def test_modelled_history_counts_in_today_only_until_something_is_measured(
    connections, run_query, at_now
):
    async def today():
        fields = "today { high windSpeed modelled dataPoints { temperature modelled } }"
        return list((await query_london(run_query, fields))["today"].values())

    await record(connections, [reading(OPEN_METEO_ARCHIVE, temperature=30, wind_speed=20)])
    assert await today() == [30, 20, True, [{"temperature": 30, "modelled": True}]]
    await record(connections, [reading(METAR, temperature=15, wind_speed=2)])
    assert await today() == [15, 2, False, [{"temperature": 15, "modelled": False}]]


async def test_a_stations_reading_is_by_day_or_night_at_its_location(connections, run_query):
    for time, expected in ((NOW, True), (MIDNIGHT, False)):
        observation = Observation("roof", time, time, 1, Measurements(5))
        point = await station_point(loaders(connections)(), observation, Units.METRIC)
        assert point.is_day() is expected
