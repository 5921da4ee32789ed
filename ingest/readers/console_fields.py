"""What each field of Weather Underground, Ecowitt and Ambient uploads measures. Fields are in lower case."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from core.weather.units import UNITS, Quantity, Unit

CHANNELS = range(1, 17)

Convert = Callable[[float], float]


class Field(NamedTuple):
    name: str
    """The measurement that it is stored as."""
    convert: Convert = float


def _inverted(flag: float) -> float:
    # Any other number stays as it is, so that the warning quotes what was sent.
    return 1 - flag if flag in (0, 1) else flag


def _table(*groups: tuple[Convert, Mapping[str, str]]) -> dict[str, Field]:
    """`#` stands for a channel's number."""
    return {
        field.replace("#", str(channel)): Field(name.replace("#", str(channel)), convert)
        for convert, names in groups
        for field, name in names.items()
        for channel in CHANNELS
    }


_AS_SENT: Convert = float
_F, _C, _INHG, _HPA, _MPH, _M_S, _IN, _MM, _IN_H = (
    UNITS[unit].to_metric for unit in ("F", "C", "inHg", "hPa", "mph", "m/s", "in", "mm", "in/h")
)
_NAUTICAL_MILES = Unit(Quantity.DISTANCE, 1.852).to_metric

# For each standard measurement, its fields, best first. Only the first that a station sends gives it,
# even while that has no value: changing to another rain counter would look like rain.
STANDARD: dict[str, dict[str, Convert]] = {
    "temperature": {"tempf": _F, "outtemp": _C},
    "humidity": {"humidity": _AS_SENT, "outhumi": _AS_SENT},
    "pressure": {"baromrelin": _INHG, "baromin": _INHG, "relbaro": _HPA},
    "windSpeed": {"windspeedmph": _MPH, "windspeed": _M_S},
    "windGust": {"windgustmph": _MPH, "windgust": _M_S},
    "windDirection": {"winddir": _AS_SENT},
    # A counter that seldom resets loses no rain between the day's last report and midnight.
    "precipitationTotal": {
        **dict.fromkeys(("totalrainin", "yearlyrainin", "dailyrainin", "yrain_piezo", "drain_piezo"), _IN),
        **dict.fromkeys(("yearlyrain", "dailyrain"), _MM),
    },
    "uvIndex": {"uv": _AS_SENT},
}

_PERIODS = ("event", "daily", "weekly", "monthly", "yearly")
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
    **{f"{period}rainin": f"precipitationTotal.{period}" for period in _PERIODS},
    **{f"{period[0]}rain_piezo": f"precipitationTotal.piezo-{period}" for period in _PERIODS},
    # A rolling period is neither a counter nor an amount that can be summed.
    **dict.fromkeys(("rainin", "hourlyrainin"), "custom.rainMm-1h"),
    **dict.fromkeys(("24hourrainin", "last24hrainin"), "custom.rainMm-24h"),
    "hrain_piezo": "custom.rainMm-piezo-1h",
    "last24hrain_piezo": "custom.rainMm-piezo-24h",
}
_AIR = {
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
        f"{kind}{suffix}": f"{kind}.{channel}"
        for kind in ("pm1", "pm25", "pm10", "co2")
        for suffix, channel in {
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
# Never the bare `batteryVoltage`: alerts take that for the station's supply, and 1.5 V would count as low.
_VOLTS = {
    **{f"wh{model}batt": f"batteryVoltage.wh{model}" for model in (40, 68, 80, 85, 90)},
    **{f"ws{model}cap_volt": f"batteryVoltage.ws{model}-capacitor" for model in (85, 90)},
    "console_batt": "batteryVoltage.console",
    "soilbatt#": "batteryVoltage.soil-#",
    "tf_batt#": "batteryVoltage.probe-#",
    "leaf_batt#": "batteryVoltage.leaf-#",
}
_LEVELS = {
    "wh57batt": "custom.batteryLevel-lightning",
    "co2_batt": "custom.batteryLevel-co2",
    "pm25batt#": "custom.batteryLevel-pm25-#",
    "leakbatt#": "custom.batteryLevel-leak-#",
}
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

SENSORS = _table(
    (_F, _TEMPERATURES),
    (_MPH, _WINDS),
    (_IN, _RAIN),
    (_IN_H, {"rainratein": "rainRate", "rrain_piezo": "rainRate.piezo"}),
    (_INHG, dict.fromkeys(("baromabsin", "absbaromin"), "stationPressure")),
    (_NAUTICAL_MILES, {"visibility": "visibility"}),
    (_C, {"intemp": "temperature.indoor"}),
    (_MM, {f"{period}rain": f"precipitationTotal.{period}" for period in _PERIODS}),
    (_AS_SENT, _HUMIDITIES | _DIRECTIONS | _AIR | _OTHERS | _VOLTS | _LEVELS | _ONE_IS_LOW),
    (_inverted, _ZERO_IS_LOW),
)
AMBIENT_SENSORS = SENSORS | _table(
    (_inverted, {"batt#": "batteryLow.#"}), (_IN_H, {"hourlyrainin": "rainRate"})
)
# These names do not say their unit, so they are known only in an upload that is metric.
METRIC_SENSORS = SENSORS | _table(
    (_C, {"dewpoint": "dewPoint", "windchill": "feelsLike.windChill"}), (_AS_SENT, {"rainrate": "rainRate"})
)

# Measurements are public, so a field that may be a secret or an identifier is not kept either.
NOT_MEASURED = re.compile(
    r"""
    .*(key|pass|pwd|secret|token|auth|serial|imei|imsi|iccid|ssid).* | (.*_|station|device|site|user)?id
    | mac | pin | sn | user(name)? | lat(itude)? | lo?ng? | longitude | elevation | altitude
    | date.* | time(stamp|zone)? | tz | action | realtime | (rt)?freq | interval | (run|up)time | heap
    | model | .*type | (.*_)?ver | .*version | firmware | gain\d+_piezo
    """,
    re.VERBOSE | re.DOTALL,
)
