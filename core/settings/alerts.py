"""Settings for weather alerts: the thresholds that raise them, and how they are delivered."""

from pydantic import BaseModel, Field, ValidationInfo, field_validator

from core.settings.fields import PREFIX, Networks


class AlertSettings(BaseModel):
    """The thresholds for alerts from weather stations: pressure in hPa, wind in m/s and battery in V.

    A pressure drop is measured over 3 hours. A `_calm` setting is the lower threshold at which the alert
    ends.
    """

    alert_pressure_drop: float = Field(default=3.0, gt=0, le=240)
    alert_pressure_drop_severe: float = Field(default=6.0, gt=0, le=240)
    alert_pressure_drop_calm: float = Field(default=2.0, gt=0, le=240)
    alert_pressure_jump: float = Field(default=10.0, gt=0, le=240)
    """A larger change in pressure is ignored until the next reading confirms it."""
    alert_wind: float = Field(default=30.0, gt=0, le=100)
    alert_wind_calm: float = Field(default=25.0, gt=0, le=100)
    alert_battery: float = Field(default=11.5, ge=0, le=100)

    @field_validator("alert_pressure_drop_calm", "alert_wind_calm")
    @classmethod
    def _check_calm_threshold(cls, calm: float, info: ValidationInfo) -> float:
        name = str(info.field_name).removesuffix("_calm")
        if calm > info.data.get(name, calm):
            raise ValueError(f"is {calm:g}; set it no higher than {PREFIX}{name.upper()}")
        return calm


class ForecastAlertSettings(BaseModel):
    """The thresholds for alerts from forecasts: wind in m/s, temperature in °C, rain in mm per 24 hours."""

    forecast_alert_wind: float = Field(default=17.2, gt=0, le=1000)
    forecast_alert_gust: float = Field(default=24.5, gt=0, le=1000)
    forecast_alert_heat: float = Field(default=38.0, ge=-1000, le=1000)
    forecast_alert_cold: float = Field(default=-25.0, ge=-1000, le=1000)
    forecast_alert_rain: float = Field(default=50.0, gt=0, le=100_000)
    forecast_alert_horizon_hours: int = Field(default=48, ge=1, le=384)
    """How far ahead in a forecast to look."""
    forecast_alert_max_age_hours: int = Field(default=48, ge=1, le=384)
    """Forecasts that were issued longer ago are ignored."""


class DeliverySettings(BaseModel):
    """The delivery of alerts to webhooks, Web Push devices and channels."""

    delivery_allowed_networks: Networks = []
    """Private networks that deliveries may be sent to, in addition to the public internet."""
    delivery_timeout: float = Field(default=15, gt=0, le=120)
    """The seconds allowed for one delivery attempt."""
    delivery_first_retry_seconds: float = Field(default=1, gt=0, le=600)
    delivery_give_up_days: float = Field(default=7, gt=0, le=365)
    push_contact: str | None = None
    """An address at which push services can reach the administrator. The default is an https public URL."""

    @field_validator("push_contact")
    @classmethod
    def _check_push_contact(cls, contact: str | None) -> str | None:
        if contact and not contact.startswith(("mailto:", "https://")):
            raise ValueError("give a mailto: or https:// address, such as mailto:ops@example.org")
        return contact
