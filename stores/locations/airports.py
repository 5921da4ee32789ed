"""Finds the airports whose weather reports can serve as a location's current conditions."""

from collections import defaultdict
from collections.abc import Collection
from itertools import chain

from sqlalchemy import Connection, select

from core.weather.current import NEARBY_RADIUS_KM
from stores.locations import geometry
from stores.locations.records import Location, LocationKind, location_from_row, locations

# Only about one airport in six publishes reports, and nothing says which, so several are tried.
AIRPORTS_PER_LOCATION = 3
CELLS_PER_READ = 500


def reporting_airports(connection: Connection, targets: Collection[Location]) -> list[Location]:
    """Returns the airports to request reports from for the targets, each once.

    For an airport, that is the airport itself. For another location, it is the largest airports within
    NEARBY_RADIUS_KM, and the nearest of equally large ones.
    """
    areas = {
        target.id: geometry.Circle(*target.point, NEARBY_RADIUS_KM)
        for target in targets
        if target.kind is not LocationKind.AIRPORT
    }
    cells = sorted({cell for area in areas.values() for cell in area.bounds().cells()})
    in_cell = defaultdict(list)
    for start in range(0, len(cells), CELLS_PER_READ):
        query = select(locations).where(
            locations.c.cell.in_(cells[start : start + CELLS_PER_READ]),
            locations.c.kind == LocationKind.AIRPORT.value,
        )
        for row in connection.execute(query):
            # An airfield with a local code, which has digits or is shorter, has no international reports.
            if len(row.id) == 4 and row.id.isalpha():
                in_cell[row.cell].append((row.standing, location_from_row(row)))

    def best(area: geometry.Circle) -> list[Location]:
        candidates = [
            (-rank, geometry.distance_km(area[:2], airport.point), airport.id, airport)
            for cell in area.bounds().cells()
            for rank, airport in in_cell.get(cell, ())
            if area.contains(*airport.point)
        ]
        return [airport for *_, airport in sorted(candidates)[:AIRPORTS_PER_LOCATION]]

    by_target = (best(areas[target.id]) if target.id in areas else [target] for target in targets)
    return list(dict.fromkeys(chain.from_iterable(by_target)))
