"""Maps the form fields that consumer weather stations upload to Barograph's measurement names and units.

The tables cover the Weather Underground, Ecowitt and Ambient protocols. Field names are in lower case. `#`
stands for a channel, the number of one of several sensors of the same kind. In a measurement's name, the part
after the dot tells such sensors apart: `temperature.co2` is the thermometer in the CO2 sensor. Likewise,
`pm` is a particulate matter sensor, `aqin` Ambient's indoor air quality sensor, and `piezo` a piezoelectric
rain gauge.
"""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from core.weather.units import UNITS, Quantity, Unit

CHANNELS = range(1, 17)

Convert = Callable[[float], float]


class FieldMapping(NamedTuple):
    name: str
    """The name of the measurement that the field is stored as."""
    convert: Convert = float
    """Converts the uploaded value to the stored unit."""


def _inverted(flag: float) -> float:
    # A value other than 0 or 1 is left unchanged, so that the warning about it quotes what was sent.
    return 1 - flag if flag in (0, 1) else flag


def _build_table(*groups: tuple[Convert, Mapping[str, str]]) -> dict[str, FieldMapping]:
    """Builds a lookup table by field name, in which `#` is expanded to every channel number."""
    return {
        field.replace("#", str(channel)): FieldMapping(name.replace("#", str(channel)), convert)
        for convert, names in groups
        for field, name in names.items()
        for channel in CHANNELS
    }


# Converters to the stored metric unit, each named after the unit that it converts from.
_UNCHANGED: Convert = float
_F, _C, _INHG, _HPA, _MPH, _M_S, _IN, _MM, _IN_H = (
    UNITS[unit].to_metric for unit in ("F", "C", "inHg", "hPa", "mph", "m/s", "in", "mm", "in/h")
)
_NAUTICAL_MILES = Unit(Quantity.DISTANCE, 1.852).to_metric

# The fields that can supply each standard measurement, in order of preference. The most preferred field in an
# upload is used even if it holds a missing-value marker such as -9999, because falling back to another rain
# counter would look like rain.
FIELDS_BY_STANDARD_MEASUREMENT: dict[str, dict[str, Convert]] = {
    "temperature": {"tempf": _F, "outtemp": _C},
    "humidity": {"humidity": _UNCHANGED, "outhumi": _UNCHANGED},
    "pressure": {"baromrelin": _INHG, "baromin": _INHG, "relbaro": _HPA},
    "windSpeed": {"windspeedmph": _MPH, "windspeed": _M_S},
    "windGust": {"windgustmph": _MPH, "windgust": _M_S},
    "windDirection": {"winddir": _UNCHANGED},
    # Counters that seldom reset are preferred. A daily counter loses the rain that falls between the day's
    # last report and midnight.
    "precipitationTotal": {
        **dict.fromkeys(("totalrainin", "yearlyrainin", "dailyrainin", "yrain_piezo", "drain_piezo"), _IN),
        **dict.fromkeys(("yearlyrain", "dailyrain"), _MM),
    },
    "uvIndex": {"uv": _UNCHANGED},
}

_RAIN_PERIODS = ("event", "daily", "weekly", "monthly", "yearly")
_TEMPERATURES = {
    **dict.fromkeys(("tempinf", "indoortempf"), "temperature.indoor"),
    "temp#f": "temperature.#",
    "tf_co2": "temperature.co2",
    "pm_in_temp": "temperature.pm",
    "pm_in_temp_aqin": "temperature.aqin",
    **dict.fromkeys(("dewptf", "dewpointf"), "dewPoint"),
    **dict.fromkeys(("feelslikef", "tempfeelsf"), "feelsLike"),
    "windchillf": "feelsLike.windChill",
    "heatindexf": "feelsLike.heatIndex",
    "soiltempf": "soilTemperature",
    **dict.fromkeys(("tf_ch#", "soiltemp#f", "soiltemp#"), "soilTemperature.#"),
}
_HUMIDITIES = {
    **dict.fromkeys(("humidityin", "indoorhumidity", "inhumi"), "humidity.indoor"),
    "humidity#": "humidity.#",
    "humi_co2": "humidity.co2",
    "pm_in_humidity": "humidity.pm",
    "pm_in_humidity_aqin": "humidity.aqin",
    "soilmoisture": "soilMoisture",
    **dict.fromkeys(("soilmoisture#", "soilhum#"), "soilMoisture.#"),
    "leafwetness": "leafWetness",
    **dict.fromkeys(("leafwetness_ch#", "leafwetness#"), "leafWetness.#"),
}
# Here `2m` and `10m` are periods in minutes, not heights.
_WINDS = {
    "windspdmph_avg2m": "windSpeed.2m",
    "windspdmph_avg10m": "windSpeed.10m",
    "windgustmph_10m": "windGust.10m",
    "maxdailygust": "windGust.daily",
}
_DIRECTIONS = {
    "winddir_avg2m": "windDirection.2m",
    "winddir_avg10m": "windDirection.10m",
    "windgustdir": "windDirection.gust",
    "windgustdir_10m": "windDirection.gust-10m",
}
_RAIN = {
    **{f"{period}rainin": f"precipitationTotal.{period}" for period in _RAIN_PERIODS},
    **{f"{period[0]}rain_piezo": f"precipitationTotal.piezo-{period}" for period in _RAIN_PERIODS},
    # The rain of a rolling period is stored as a custom value, because it is not a counter and cannot be
    # summed.
    **dict.fromkeys(("rainin", "hourlyrainin"), "custom.rainMm-1h"),
    **dict.fromkeys(("24hourrainin", "last24hrainin"), "custom.rainMm-24h"),
    "hrain_piezo": "custom.rainMm-piezo-1h",
    "last24hrain_piezo": "custom.rainMm-piezo-24h",
}
_AIR_QUALITY = {
    **dict.fromkeys(("pm25", "aqpm2.5"), "pm25"),
    "aqpm10": "pm10",
    "pm25_24h": "pm25.24h",
    "pm25_ch#": "pm25.#",
    "pm25_avg_24h_ch#": "pm25.#-24h",
    "co2": "co2",
    "co2_24h": "co2.24h",
    "co2in": "co2.indoor",
    "co2in_24h": "co2.indoor-24h",
    **{
        f"{kind}{field_suffix}": f"{kind}.{measurement_suffix}"
        for kind in ("pm1", "pm25", "pm10", "co2")
        for field_suffix, measurement_suffix in {
            "_co2": "co2",
            "_24h_co2": "co2-24h",
            "_in": "indoor",
            "_in_24h": "indoor-24h",
            "_in_aqin": "aqin",
            "_in_24h_aqin": "aqin-24h",
        }.items()
    },
}
_OTHERS = {
    "solarradiation": "solarRadiation",
    "absbaro": "stationPressure",
    **dict.fromkeys(("leak_ch#", "leak#"), "leak.#"),
    **dict.fromkeys(("lightning_num", "lightning_day"), "lightningStrikesTotal"),
    **dict.fromkeys(("lightning", "lightning_distance"), "lightningDistance"),
}
# These never map to plain `batteryVoltage`. Low-battery alerts treat that as the station's main supply, and a
# sensor's normal 1.5 V would count as low.
_BATTERY_VOLTAGES = {
    **{f"wh{model}batt": f"batteryVoltage.wh{model}" for model in (40, 68, 80, 85, 90)},
    **{f"ws{model}cap_volt": f"batteryVoltage.ws{model}-capacitor" for model in (85, 90)},
    "console_batt": "batteryVoltage.console",
    "soilbatt#": "batteryVoltage.soil-#",
    "tf_batt#": "batteryVoltage.probe-#",
    "leaf_batt#": "batteryVoltage.leaf-#",
}
_BATTERY_LEVELS = {
    "wh57batt": "custom.batteryLevel-lightning",
    "co2_batt": "custom.batteryLevel-co2",
    "pm25batt#": "custom.batteryLevel-pm25-#",
    "leakbatt#": "custom.batteryLevel-leak-#",
}
# Battery flags. In the first table 1 means that the battery is low, and in the second 0 does.
_ONE_IS_LOW = {
    **{f"wh{model}batt": f"batteryLow.wh{model}" for model in (24, 25, 26, 65)},
    "batt#": "batteryLow.#",
    "lowbatt": "batteryLow.station",
    "batt_lightning": "batteryLow.lightning",
    "batleak#": "batteryLow.leak-#",
}
_ZERO_IS_LOW = {
    "battout": "batteryLow.outdoor",
    "battin": "batteryLow.indoor",
    "battrain": "batteryLow.rain",
    "battsm#": "batteryLow.soil-#",
    "battr#": "batteryLow.relay-#",
    "batt_25": "batteryLow.pm25",
    "batt_25in": "batteryLow.pm25-indoor",
    "batt_co2": "batteryLow.co2",
    "batt_cellgateway": "batteryLow.gateway",
}

# All other measurements, by field name.
SENSORS = _build_table(
    (_F, _TEMPERATURES),
    (_MPH, _WINDS),
    (_IN, _RAIN),
    (_IN_H, {"rainratein": "rainRate", "rrain_piezo": "rainRate.piezo"}),
    (_INHG, dict.fromkeys(("baromabsin", "absbaromin"), "stationPressure")),
    (_NAUTICAL_MILES, {"visibility": "visibility"}),
    (_C, {"intemp": "temperature.indoor"}),
    (_MM, {f"{period}rain": f"precipitationTotal.{period}" for period in _RAIN_PERIODS}),
    (
        _UNCHANGED,
        _HUMIDITIES
        | _DIRECTIONS
        | _AIR_QUALITY
        | _OTHERS
        | _BATTERY_VOLTAGES
        | _BATTERY_LEVELS
        | _ONE_IS_LOW,
    ),
    (_inverted, _ZERO_IS_LOW),
)
# Ambient uses two of the field names differently: 0 means a low battery, and the hourly rain is a rate.
AMBIENT_SENSORS = SENSORS | _build_table(
    (_inverted, {"batt#": "batteryLow.#"}), (_IN_H, {"hourlyrainin": "rainRate"})
)
# These field names do not state their unit, so they are recognized only in a metric upload.
METRIC_SENSORS = SENSORS | _build_table(
    (_C, {"dewpoint": "dewPoint", "windchill": "feelsLike.windChill"}), (_UNCHANGED, {"rainrate": "rainRate"})
)

# Fields that match this are not stored. They are not measurements, and may be secrets or identifiers, whereas
# stored measurements are public.
METADATA_FIELD = re.compile(
    r"""
    .*(key|pass|pwd|secret|token|auth|serial|imei|imsi|iccid|ssid).* | (.*_|station|device|site|user)?id
    | mac | pin | sn | user(name)? | lat(itude)? | lo?ng? | longitude | elevation | altitude
    | date.* | time(stamp|zone)? | tz | action | realtime | (rt)?freq | interval | (run|up)time | heap
    | model | .*type | (.*_)?ver | .*version | firmware | gain\d+_piezo
    """,
    re.VERBOSE | re.DOTALL,
)
