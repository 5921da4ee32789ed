"""The two databases of `benchmarks.scale`: the usual one, and one with more places and history."""

import random
from datetime import date, timedelta

from sqlalchemy import Connection, func, select

from core.clock import DAY
from core.database.base import Database
from core.weather.events import Measurements, stamp_reading
from stores import locations
from stores.history import summaries
from stores.history.spans import FOREVER, Origin, Span
from stores.locations import Kind, Location, records
from tests.history import store

PLACE, SOURCE = "2643743", "roof"
FIRST_DAY, DAYS = date(2019, 1, 1), 1826
LAST_DAY = FIRST_DAY + timedelta(DAYS - 1)
PLACES_WITH_HISTORY = 20
VILLAGES_AT_ONCE = 20_000


def high_of(day: int) -> float:
    return day % 300 / 10


def count_places(connection: Connection) -> int:
    return connection.execute(select(func.count()).select_from(records.locations)).scalar_one()


def entries(connection: Connection) -> list[records.Entry]:
    return [records.entry_of(row) for row in connection.execute(select(records.locations))]


async def add_villages(database: Database, total: int) -> None:
    """Each lies beside a real place and bears another's name, so crowded regions and names grow most."""
    chance = random.Random(1)
    real = [each.location for each in await database.read(entries) if each.location.kind is Kind.PLACE]

    def village(number: int) -> Location:
        beside, name = chance.choice(real), chance.choice(real).name
        latitude = beside.latitude + chance.uniform(-0.1, 0.1)
        longitude = (beside.longitude + chance.uniform(-0.1, 0.1) + 180) % 360 - 180
        people = chance.randrange(50, 500)
        return Location(
            f"v{number:07}", name, Kind.PLACE, beside.country, None, latitude, longitude, "UTC", people
        )

    for start in range(await database.read(count_places), total, VILLAGES_AT_ONCE):
        await database.write(locations.add, map(village, range(start, min(start + VILLAGES_AT_ONCE, total))))


def add_history(connection: Connection, places: int) -> None:
    """The worker sums up one place's readings, and its days are copied to the other places."""
    noon = (FIRST_DAY - date(1970, 1, 1)).days * DAY + DAY // 2
    times = enumerate(range(noon, noon + DAYS * DAY, DAY))
    store(connection, [stamp_reading(SOURCE, PLACE, at, Measurements(high_of(day)), at) for day, at in times])
    [days] = summaries.days_within(connection, [Span(PLACE, SOURCE, 0, FOREVER)])
    others = [Origin(id, SOURCE) for id in records.ids_after(connection, PLACE, places - 1)]
    origins = [Origin(PLACE, SOURCE), *others]
    # Day by day, as they would arrive, so that one place's rows lie scattered over the table.
    summaries.remove_days(connection, [(PLACE, SOURCE, day.date.toordinal()) for day in days])
    summaries.add_origins(connection, origins)
    for day in days:
        summaries.put_days(connection, {(*origin, day.date.toordinal()): day for origin in origins})
