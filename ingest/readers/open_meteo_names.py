"""Open-Meteo's variables and weather codes, with ours. Of two names for one thing, the older comes second."""

from core.weather.events import Condition

# These tables map Open-Meteo's variable names to our fields. Where two names mean the same, the older one
# comes second.
_INSTANT = {
    "temperature_2m": "temperature",
    "relative_humidity_2m": "humidity",
    "relativehumidity_2m": "humidity",
    "pressure_msl": "pressure",
    "wind_speed_10m": "wind_speed",
    "windspeed_10m": "wind_speed",
    "wind_gusts_10m": "wind_gust",
    "windgusts_10m": "wind_gust",
    "wind_direction_10m": "wind_direction",
    "winddirection_10m": "wind_direction",
    "uv_index": "uv_index",
    "weather_code": "condition",
    "weathercode": "condition",
}
# Current precipitation is left out, because it covers only 15 minutes and not the whole time since the
# previous response.
CURRENT = _INSTANT | {
    "temperature": "temperature",
    "windspeed": "wind_speed",
    "winddirection": "wind_direction",
}
HOURLY = _INSTANT | {
    "precipitation": "precipitation",
    "precipitation_probability": "precipitation_probability",
}
DAILY = {
    "temperature_2m_max": "high",
    "temperature_2m_min": "low",
    "precipitation_sum": "precipitation",
    "precipitation_probability_max": "precipitation_probability",
    "weather_code": "condition",
    "weathercode": "condition",
}

# The WMO weather codes that map to each condition.
_CODES = {
    Condition.CLEAR: (0, 1),
    Condition.PARTLY_CLOUDY: (2,),
    Condition.CLOUDY: (3,),
    Condition.FOG: (45, 48),
    Condition.DRIZZLE: (51, 53, 55),
    Condition.RAIN: (61, 63, 65, 80, 81, 82),
    Condition.FREEZING_RAIN: (56, 57, 66, 67),
    Condition.SNOW: (71, 73, 75, 77, 85, 86),
    Condition.THUNDERSTORM: (95, 96, 97, 99),
}
CONDITIONS: dict[float, Condition] = {
    code: condition for condition, codes in _CODES.items() for code in codes
}
