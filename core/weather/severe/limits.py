"""What makes a forecast severe, and how that is said."""

from typing import NamedTuple, Self

from core.clock import HOUR, Millis
from core.settings import Settings


class Measure(NamedTuple):
    """The threshold for one forecast quantity: wind, gust, heat, cold or rain."""

    hazard: str
    """Measures with the same hazard, such as wind and gust, share one alert."""
    threshold: float
    margin: float
    """The hysteresis: how far short of the threshold a forecast must be to clear an alert. It is negative if
    lower values are worse.
    """
    headline: str

    def excess(self, value: float) -> float:
        """Returns how many margins the value is past the threshold, which is comparable between measures."""
        return round((value - self.threshold) / self.margin, 6)


class Limits(NamedTuple):
    measures: dict[str, Measure]
    horizon: Millis
    """An alert is raised once the severe weather starts within this time."""
    max_age: Millis
    """Forecasts issued longer ago than this are ignored."""

    @classmethod
    def of(cls, settings: Settings) -> Self:
        wind, gust = settings.forecast_alert_wind, settings.forecast_alert_gust
        rain = settings.forecast_alert_rain
        measures = {
            "wind": Measure("wind", wind, wind / 10, "Wind of up to {} m/s is forecast."),
            "gust": Measure("wind", gust, gust / 10, "Wind gusts of up to {} m/s are forecast."),
            "heat": Measure("heat", settings.forecast_alert_heat, 2, "Heat of up to {} °C is forecast."),
            "cold": Measure("cold", settings.forecast_alert_cold, -2, "Cold of down to {} °C is forecast."),
            "rain": Measure("rain", rain, rain / 4, "Rain or snow of {} mm in 24 hours is forecast."),
        }
        horizon, max_age = settings.forecast_alert_horizon_hours, settings.forecast_alert_max_age_hours
        return cls(measures, horizon * HOUR, max_age * HOUR)
