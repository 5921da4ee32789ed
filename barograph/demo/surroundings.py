"""What the demo's map shows besides its stations: cities with simulated forecasts, and warnings at sea."""

import asyncio

from sqlalchemy import Connection

from core import clock
from core.clock import HOUR, SECOND, Millis
from core.log.base import EventLog
from core.weather.alerts import Severity
from core.weather.warnings.bulletins import Bulletin, Hazard, to_messages
from core.weather.warnings.shapes import Polygon, Shapes, pack
from stores.locations import Location, geometry
from stores.locations.search import Search, find

CITY_COUNT = 60
# Cities are chosen among this many of the largest, and are this far from each other and from the stations.
CANDIDATE_COUNT = 1500
CITY_SPACING_KM = 1300
# A warning is issued for each period of this length.
WARNING_PERIOD = 6 * HOUR

# These areas have no town or airport, so the only alerts in the demo are those of its storms.
_SEA_WARNINGS = (
    (
        "Storm Warning",
        Severity.SEVERE,
        "The North Atlantic",
        [(44, -44), (43, -36), (46, -27), (51, -21), (56, -22), (58, -29), (56, -38), (50, -45)],
    ),
    (
        "Gale Warning",
        Severity.MODERATE,
        "The southern Indian Ocean",
        [(-33, 82), (-30, 92), (-32, 103), (-39, 108), (-45, 102), (-45, 90), (-40, 82)],
    ),
)


def choose_cities(connection: Connection, stations: list[Location]) -> list[Location]:
    """Returns large cities that are spread over the world."""
    chosen = list(stations)
    for city in find(connection, Search(first=CANDIDATE_COUNT)):
        if all(geometry.distance_km(city.point, other.point) > CITY_SPACING_KM for other in chosen):
            chosen.append(city)
    return chosen[len(stations) :][:CITY_COUNT]


async def keep_issuing_warnings(log: EventLog) -> None:
    while True:
        now = clock.now()
        start = now - now % WARNING_PERIOD
        await log.append(to_messages(_bulletin(start, *warning) for warning in _SEA_WARNINGS))
        await asyncio.sleep((start + WARNING_PERIOD - now) / SECOND)


def _bulletin(
    start: Millis, event: str, severity: Severity, sea: str, outline: list[tuple[int, int]]
) -> Bulletin:
    hazard = Hazard(
        event,
        severity,
        f"A simulated {event.lower()} for shipping.",
        "Demo",
        start,
        start + WARNING_PERIOD,
        area_description=sea,
        shapes=pack(Shapes([Polygon(list(outline), [])], [])),
    )
    return Bulletin(f"demo,{event}-{start}", start, hazards=(hazard,))
