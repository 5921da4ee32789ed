"""What raises an alert, in hPa, m/s and V."""

from pydantic import BaseModel, Field, ValidationInfo, field_validator

from core.settings.spelling import PREFIX


class AlertSettings(BaseModel):
    """The thresholds for alerts from station readings: pressure in hPa, wind in m/s and battery in V.

    A `_calm` setting is the lower threshold at which the alert ends.
    """

    alert_pressure_drop: float = Field(default=3.0, gt=0, le=240)
    alert_pressure_drop_severe: float = Field(default=6.0, gt=0, le=240)
    alert_pressure_drop_calm: float = Field(default=2.0, gt=0, le=240)
    alert_pressure_jump: float = Field(default=10.0, gt=0, le=240)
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
