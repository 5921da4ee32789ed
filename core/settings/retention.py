"""Settings for what is retained and for how long: weather data, the request archive and trending counts."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, Field, SecretStr, ValidationInfo, field_validator, model_validator

from core.settings.fields import PREFIX

MAX_DAYS = 100_000


class RetentionSettings(BaseModel):
    """How long weather data is retained. None means forever."""

    keep_readings_days: int | None = Field(default=None, ge=1, le=MAX_DAYS)
    """Applies to raw readings. They never outlive their aggregates, so if this is None, `keep_hourly_days` or
    else `keep_daily_days` applies. They are kept forever only if all three are None.
    """
    keep_forecasts_hours: int = Field(default=6, ge=1, le=MAX_DAYS)
    """Applies to forecasts that a newer one has superseded, counted from their arrival."""
    keep_hourly_days: int | None = Field(default=None, ge=1, le=MAX_DAYS)
    """Applies to the hourly aggregates of readings. `keep_daily_days` applies to the daily ones."""
    keep_daily_days: int | None = Field(default=None, ge=1, le=MAX_DAYS)

    @property
    def effective_readings_days(self) -> int | None:
        """How long raw readings are retained, or None for ever.

        An hourly or daily summary cannot be deleted while it has raw readings. So if the readings have no
        retention period of their own, they use that of the hourly summaries, or else that of the daily ones.
        """
        return self.keep_readings_days or self.keep_hourly_days or self.keep_daily_days

    @field_validator("keep_hourly_days", "keep_daily_days")
    @classmethod
    def _check_aggregate_retention(cls, days: int | None, info: ValidationInfo) -> int | None:
        """An aggregate must be retained at least as long as the finer data from which it is computed."""
        for finer in ("keep_readings_days", "keep_hourly_days"):
            if days is not None and days < (info.data.get(finer) or 0):
                raise ValueError(f"is {days}; set it no lower than {PREFIX}{finer.upper()}")
        return days


class ArchiveSettings(BaseModel):
    """Where the archive of API request counts is stored: in a folder or in an S3 bucket."""

    keep_archive_days: int = Field(default=365, ge=31, le=MAX_DAYS)
    """The minimum is 31, because trending counts cover 31 days and are rebuilt from the archive."""
    archive_folder: Path | None = None

    archive_s3_url: Annotated[str, Field(pattern=r"^s3://[a-z0-9][a-z0-9.-]+(/[\w-][\w.=-]*)*/?$")] | None = (
        None
    )
    archive_s3_endpoint: Annotated[str, Field(pattern=r"^https?://[\w.:\[\]-]+(/[\w./-]*)?$")] | None = None
    archive_s3_region: str = Field(default="us-east-1", pattern=r"^[\w-]+$")
    archive_s3_access_key: Annotated[str, Field(pattern=r"^[!-~]+$")] | None = None
    archive_s3_secret_key: SecretStr | None = None
    archive_s3_use_role: bool = False
    """Lets the S3 client search for credentials itself. Its last resort is the cloud's metadata service."""

    @model_validator(mode="after")
    def _check_archive_location(self) -> Self:
        s3 = f"{PREFIX}ARCHIVE_S3_"
        keys = (self.archive_s3_access_key, self.archive_s3_secret_key)
        if not self.archive_s3_url:
            if any(keys) or self.archive_s3_endpoint or self.archive_s3_use_role:
                raise ValueError(f"the archive's S3 settings name no bucket; set {s3}URL to s3://BUCKET")
        elif self.archive_folder:
            raise ValueError(f"set {s3}URL or {PREFIX}ARCHIVE_FOLDER, not both")
        # With a role, neither key may be set. Without one, both must be.
        elif any(keys) if self.archive_s3_use_role else not all(keys):
            raise ValueError(
                f"{s3}URL needs either {s3}ACCESS_KEY and {s3}SECRET_KEY, "
                f"or {s3}USE_ROLE=on to use the machine's IAM role"
            )
        return self


class TrendingSettings(BaseModel):
    """The limit on how many distinct operation names or hashtags are counted for trending each day."""

    trending_names_per_day: int = Field(default=20_000, ge=1, le=1_000_000)
