"""The AirQuality type, and the choice of the hour that a location shows."""

from collections.abc import Sequence
from typing import Self

import strawberry
from sqlalchemy import Connection

from core.clock import HOUR, Millis
from core.weather.providers import OPEN_METEO_AIR
from stores import demand
from stores.air_quality import AirQualityHour
from stores.demand import Subject
from subgraphs.shared.schema import DateTime


@strawberry.type(description="The air quality in the current hour, from a model and not measured.")
class AirQuality:
    time: DateTime
    pm25: float | None = strawberry.field(description="Particles up to 2.5 µm across, in µg/m³.")
    pm10: float | None = strawberry.field(description="Particles up to 10 µm across, in µg/m³.")
    ozone: float | None = strawberry.field(description="In µg/m³.")
    us_aqi: int | None = strawberry.field(
        description="The United States Air Quality Index. Up to 50 is good, and over 150 is unhealthy."
    )
    european_aqi: int | None = strawberry.field(
        description="The European Air Quality Index. Up to 20 is good, and over 60 is poor."
    )
    source: str | None

    @classmethod
    def from_record(cls, hour: AirQualityHour) -> Self:
        return cls(
            time=DateTime(hour.time),
            pm25=hour.pm25,
            pm10=hour.pm10,
            ozone=hour.ozone,
            us_aqi=hour.us_aqi,
            european_aqi=hour.european_aqi,
            source=OPEN_METEO_AIR,
        )


def current_hour(hours: Sequence[AirQualityHour], now: Millis) -> AirQualityHour | None:
    return next((hour for hour in hours if 0 <= now - hour.time < HOUR), None)


def pending_air_quality(connection: Connection, ids: set[str]) -> set[str]:
    rows = demand.get(connection, [(id, Subject.AIR_QUALITY) for id in ids]).values()
    return {row.location for row in rows if row.wanted_at}
