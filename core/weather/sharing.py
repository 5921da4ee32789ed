"""Decides when a location may show the forecast of another one nearby, which saves fetching its own.

Temperature changes by about 0.65 °C for every 100 m of height, so the two must be at a similar elevation. A
location's own elevation is only known once it has had a forecast. The terrain is therefore judged from the
elevations of the forecasts around it.
"""

from collections.abc import Sequence
from typing import NamedTuple

from core.clock import Millis

# The forecasts within this distance show whether the terrain is even.
TERRAIN_RADIUS_KM = 8
MAX_ELEVATION_SPREAD = 150
"""In metres. That is about 1 °C."""
# Ground above this elevation, in metres, may be in the mountains, where a short distance is a large climb.
MAX_LOWLAND_ELEVATION = 300
# Towns, airports and stations are usually on the same valley floor as their neighbours, but a point may be a
# summit. The finest weather models have cells of 1 to 2 km, and the global ones of 9 to 25 km.
LOWLAND_RADIUS_KM, HIGHLAND_RADIUS_KM = 5, 2
POINT_LOWLAND_RADIUS_KM, POINT_HIGHLAND_RADIUS_KM = 2, 0


class NearbyForecast(NamedTuple):
    """A location that has a forecast, as seen from the location that needs one."""

    distance_km: float
    location: str
    time_zone: str
    elevation: float | None
    issued_at: Millis


def shareable(nearby: Sequence[NearbyForecast], time_zone: str, *, is_point: bool) -> list[NearbyForecast]:
    """Returns the forecasts that a location may show, nearest first.

    `nearby` are those within TERRAIN_RADIUS_KM of it, including any of its own.
    """
    elevations = [forecast.elevation for forecast in nearby if forecast.elevation is not None]
    if elevations and max(elevations) - min(elevations) > MAX_ELEVATION_SPREAD:
        return []
    if max(elevations, default=0) <= MAX_LOWLAND_ELEVATION:
        radius = POINT_LOWLAND_RADIUS_KM if is_point else LOWLAND_RADIUS_KM
    else:
        radius = POINT_HIGHLAND_RADIUS_KM if is_point else HIGHLAND_RADIUS_KM
    # A forecast's days start at its own location's midnight.
    return sorted(
        forecast for forecast in nearby if forecast.distance_km <= radius and forecast.time_zone == time_zone
    )
