"""How long things are kept. What has no limit is kept for good."""

from pydantic import BaseModel, Field, ValidationInfo, field_validator

from core.settings.spelling import PREFIX

MAX_DAYS = 100_000


class RetentionSettings(BaseModel):
    """How long weather data is retained. None means forever."""

    keep_readings_days: int | None = Field(default=None, ge=1, le=MAX_DAYS)
    keep_forecasts_hours: int = Field(default=6, ge=1, le=MAX_DAYS)
    keep_hourly_days: int | None = Field(default=None, ge=1, le=MAX_DAYS)
    keep_daily_days: int | None = Field(default=None, ge=1, le=MAX_DAYS)

    @field_validator("keep_hourly_days", "keep_daily_days")
    @classmethod
    def _check_aggregate_retention(cls, days: int | None, info: ValidationInfo) -> int | None:
        """An aggregate must be retained at least as long as the finer data from which it is computed."""
        for finer in ("keep_readings_days", "keep_hourly_days"):
            if days is not None and days < (info.data.get(finer) or 0):
                raise ValueError(f"is {days}; set it no lower than {PREFIX}{finer.upper()}")
        return days
