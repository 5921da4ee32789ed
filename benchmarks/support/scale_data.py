"""Fills the two databases of `benchmarks.scale`: one of normal size, and one with more locations
and history.
"""

import random
from datetime import date, timedelta

from sqlalchemy import Connection, func, select

from core.clock import DAY
from core.database.base import Database
from core.weather.events import Measurements, new_reading
from stores import locations
from stores.history import summaries
from stores.history.spans import UNBOUNDED, Origin, Span
from stores.locations import Location, LocationKind, records
from tests.support.history import store

# London's GeoNames id, and the name of the station whose readings are stored there.
LOCATION_ID, SOURCE = "2643743", "roof"
FIRST_DAY, DAYS = date(2019, 1, 1), 1826
LAST_DAY = FIRST_DAY + timedelta(DAYS - 1)
LOCATIONS_WITH_HISTORY = 20
VILLAGE_BATCH_SIZE = 20_000


def daily_high(day: int) -> float:
    """Returns the synthetic temperature, in °C, of the day with this index."""
    return day % 300 / 10


def count_locations(connection: Connection) -> int:
    return connection.execute(select(func.count()).select_from(records.locations)).scalar_one()


def entries(connection: Connection) -> list[records.SearchEntry]:
    return [records.entry_from_row(row) for row in connection.execute(select(records.locations))]


async def add_villages(database: Database, total: int) -> None:
    """Adds synthetic villages until there are `total` locations.

    Each lies near one real location and has the name of another, so dense regions and common names grow the
    most.
    """
    rng = random.Random(1)
    # The kind PLACE is a town or city, as opposed to an airport or a station's site.
    real_locations = [
        entry.location for entry in await database.read(entries) if entry.location.kind is LocationKind.PLACE
    ]

    def village(number: int) -> Location:
        neighbor, name = rng.choice(real_locations), rng.choice(real_locations).name
        latitude = neighbor.latitude + rng.uniform(-0.1, 0.1)
        longitude = (neighbor.longitude + rng.uniform(-0.1, 0.1) + 180) % 360 - 180
        population = rng.randrange(50, 500)
        return Location(
            f"v{number:07}",
            name,
            LocationKind.PLACE,
            neighbor.country,
            None,
            latitude,
            longitude,
            "UTC",
            population,
        )

    for start in range(await database.read(count_locations), total, VILLAGE_BATCH_SIZE):
        await database.write(
            locations.add, map(village, range(start, min(start + VILLAGE_BATCH_SIZE, total)))
        )


def add_history(connection: Connection, location_count: int) -> None:
    """Stores one synthetic reading a day for London, and copies its daily summaries to other locations."""
    noon = (FIRST_DAY - date(1970, 1, 1)).days * DAY + DAY // 2
    numbered_times = enumerate(range(noon, noon + DAYS * DAY, DAY))
    store(
        connection,
        [
            new_reading(SOURCE, LOCATION_ID, timestamp, Measurements(daily_high(day)), timestamp)
            for day, timestamp in numbered_times
        ],
    )
    [days] = summaries.days_within(connection, [Span(LOCATION_ID, SOURCE, 0, UNBOUNDED)])
    # An origin is a (location id, source) pair, under which daily summaries are stored.
    others = [Origin(id, SOURCE) for id in records.ids_after(connection, LOCATION_ID, location_count - 1)]
    origins = [Origin(LOCATION_ID, SOURCE), *others]
    # The rows are inserted day by day, as they would arrive in production, so that one location's rows are
    # scattered across the table.
    summaries.remove_days(connection, [(LOCATION_ID, SOURCE, day.date.toordinal()) for day in days])
    summaries.add_origins(connection, origins)
    for day in days:
        summaries.put_days(connection, {(*origin, day.date.toordinal()): day for origin in origins})
