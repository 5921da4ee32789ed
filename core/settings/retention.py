"""How long things are kept. What has no limit is kept for good."""

from pydantic import BaseModel, Field, ValidationInfo, field_validator

from core.settings.spelling import PREFIX

MAX_DAYS = 100_000


class RetentionSettings(BaseModel):
    keep_readings_days: int | None = Field(default=None, ge=1, le=MAX_DAYS)
    keep_forecasts_hours: int = Field(default=6, ge=1, le=MAX_DAYS)
    keep_hourly_days: int | None = Field(default=None, ge=1, le=MAX_DAYS)
    keep_daily_days: int | None = Field(default=None, ge=1, le=MAX_DAYS)

    @field_validator("keep_hourly_days", "keep_daily_days")
    @classmethod
    def _outlasts_what_it_sums_up(cls, days: int | None, info: ValidationInfo) -> int | None:
        for finer in ("keep_readings_days", "keep_hourly_days"):
            if days is not None and days < (info.data.get(finer) or 0):
                raise ValueError(f"is {days}; set it no lower than {PREFIX}{finer.upper()}")
        return days
