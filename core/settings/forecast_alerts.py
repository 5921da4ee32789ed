"""What makes a forecast severe, in m/s, °C and mm in 24 hours."""

from pydantic import BaseModel, Field


class ForecastAlertSettings(BaseModel):
    """The thresholds for alerts from forecasts: wind in m/s, temperature in °C, rain in mm per 24 hours."""

    forecast_alert_wind: float = Field(default=17.2, gt=0, le=1000)
    forecast_alert_gust: float = Field(default=24.5, gt=0, le=1000)
    forecast_alert_heat: float = Field(default=38.0, ge=-1000, le=1000)
    forecast_alert_cold: float = Field(default=-25.0, ge=-1000, le=1000)
    forecast_alert_rain: float = Field(default=50.0, gt=0, le=100_000)
    forecast_alert_horizon_hours: int = Field(default=48, ge=1, le=384)
    forecast_alert_max_age_hours: int = Field(default=48, ge=1, le=384)
