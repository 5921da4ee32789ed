"""Builds the replies of MET Norway's Locationforecast 2.0 `complete` API."""

from core.clock import HOUR, to_datetime
from tests.support.providers.weather import Weather

# Each instant value's name, with its variable in `Weather` and its unit label.
_INSTANT = {
    "air_pressure_at_sea_level": ("pressure_msl", "hPa"),
    "air_temperature": ("temperature_2m", "celsius"),
    "cloud_area_fraction": ("cloud_cover", "%"),
    "dew_point_temperature": ("dew_point_2m", "celsius"),
    "relative_humidity": ("relative_humidity_2m", "%"),
    "ultraviolet_index_clear_sky": ("uv_index", "1"),
    "wind_from_direction": ("wind_direction_10m", "degrees"),
    "wind_speed": ("wind_speed_10m", "m/s"),
}
_UNITS = {name: unit for name, (_, unit) in _INSTANT.items()} | {
    "air_temperature_max": "celsius",
    "air_temperature_min": "celsius",
    "precipitation_amount": "mm",
}
_SYMBOLS = {0: "clearsky_{}", 2: "partlycloudy_{}", 3: "cloudy", 61: "lightrain", 71: "lightsnow"}
_HOURLY_HOURS, _ALL_HOURS = 54, 9 * 24


def build_reply(point, elevation, now):
    """Steps are hourly for over two days, then six-hourly up to nine days. The last has only `instant`."""
    start = now // HOUR * HOUR
    times = range(start, start + (_ALL_HOURS + 13) * HOUR, HOUR)
    weather = Weather(*point, times)
    instant = {name: getattr(weather, variable).round(1).tolist() for name, (variable, _) in _INSTANT.items()}

    def period(step, hours):
        # `Weather` gives each hour's precipitation at its end, and MET Norway's periods look forward.
        ahead = slice(step + 1, step + hours + 1)
        symbol = _SYMBOLS[weather.weather_code[ahead].max()].format(
            "day" if weather.is_day[step] else "night"
        )
        details = {"precipitation_amount": round(float(weather.precipitation[ahead].sum()), 1)}
        if hours == 6:
            temperatures = instant["air_temperature"][ahead]
            details |= {"air_temperature_max": max(temperatures), "air_temperature_min": min(temperatures)}
        return {"summary": {"symbol_code": symbol}} | ({"details": details} if hours < 12 else {})

    last_hourly = _HOURLY_HOURS + -(start // HOUR) % 6
    steps = [n for n in range(_ALL_HOURS + 1) if n <= last_hourly or times[n] % (6 * HOUR) == 0]
    series = []
    for step, following in zip(steps, [*steps[1:], None], strict=True):
        data = {"instant": {"details": {name: values[step] for name, values in instant.items()}}}
        if following:
            data |= {"next_12_hours": period(step, 12), "next_6_hours": period(step, 6)}
        if following == step + 1:
            data["next_1_hours"] = period(step, 1)
        series.append({"time": _timestamp(times[step]), "data": data})
    return {
        "type": "Feature",
        "geometry": {"type": "Point", "coordinates": [point[1], point[0], round(elevation)]},
        "properties": {"meta": {"updated_at": _timestamp(start), "units": _UNITS}, "timeseries": series},
    }


def _timestamp(time):
    return f"{to_datetime(time):%Y-%m-%dT%H:%M:%SZ}"
