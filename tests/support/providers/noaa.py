"""Builds the replies of aviationweather.gov (METAR) and of the US National Weather Service (NWS)."""

from functools import cache

import airportsdata

from core.clock import HOUR, MINUTE, to_datetime
from tests.support.providers.weather import Weather

MAX_REPORTS = 400
REPORT_INTERVAL = 30 * MINUTE
_KNOTS_PER_METRE_PER_SECOND = 1.94384
# The south, west, north and east edges of the US mainland, Alaska, Hawaii and Puerto Rico.
_NWS_AREAS = ((24.5, -125, 49, -66.9), (51, -180, 72, -141), (18, -161, 23, -154), (17.5, -68, 18.6, -64.5))


@cache
def _airports():
    return {code: (airport["lat"], airport["lon"]) for code, airport in airportsdata.load().items()}


def metar_reports(ids, hours, now):
    """Returns the airports' half-hourly reports, newest first. Without `hours`, each has only its newest."""
    newest = now // REPORT_INTERVAL * REPORT_INTERVAL
    times = range(newest, now - int(hours * HOUR), -REPORT_INTERVAL) if hours else [newest]
    return [_metar(id, time) for time in times for id in ids if id in _airports()][:MAX_REPORTS]


def _metar(id, time):
    weather = Weather(*_airports()[id], [time])
    knots = round(weather.wind_speed_10m[0] * _KNOTS_PER_METRE_PER_SECOND)
    wind = f"{round(weather.wind_direction_10m[0] / 10) * 10:03}{knots:02}KT"
    sky = {0: "FEW040", 2: "SCT035", 3: "OVC025", 61: "-RA OVC012", 71: "-SN OVC012"}[weather.weather_code[0]]
    temperatures = "/".join(
        f"{'M' if value < 0 else ''}{abs(round(value)):02}"
        for value in (weather.temperature_2m[0], weather.dew_point_2m[0])
    )
    pressure = round(weather.pressure_msl[0])
    return f"METAR {id} {to_datetime(time):%d%H%M}Z {wind} 9999 {sky} {temperatures} Q{pressure:04}"


def zones_at(point):
    """Returns the codes of the point's forecast zone and county, or None where NWS has none.

    Each square degree is one zone.
    """
    latitude, longitude = point
    if not any(
        south <= latitude <= north and west <= longitude <= east for south, west, north, east in _NWS_AREAS
    ):
        return None
    number = int(latitude // 1 * 61 + longitude // 1) % 999 + 1
    return f"WYZ{number:03}", f"WYC{number:03}"


def point_reply(point, base_url):
    zone, county = zones_at(point)
    return {
        "type": "Feature",
        "geometry": {"type": "Point", "coordinates": [point[1], point[0]]},
        "properties": {
            "forecastZone": f"{base_url}/zones/forecast/{zone}",
            "county": f"{base_url}/zones/county/{county}",
            "fireWeatherZone": f"{base_url}/zones/fire/{zone}",
        },
    }
