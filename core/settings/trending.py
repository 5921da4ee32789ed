"""What is counted."""

from pydantic import BaseModel, Field


class TrendingSettings(BaseModel):
    """The limit on how many distinct names are counted for trending each day."""

    trending_names_per_day: int = Field(default=20_000, ge=1, le=1_000_000)
