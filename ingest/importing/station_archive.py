"""`--format csv`: one station's readings."""

from collections.abc import Iterator

from core.errors import BadInputError
from core.weather.sea_level import STATION_PRESSURE, columns_with_sea_level
from ingest.importing.contents import Contents, Request, Rows
from ingest.importing.files import as_text
from ingest.readers.csv import CsvOptions, read_csv
from stores import sensor_names
from stores.registration import known_location, known_station


async def read(request: Request) -> Contents:
    """Loads `--format csv`: the readings of one station."""
    flags, database = request.flags, request.database
    assert flags.station is not None
    station = await database.read(known_station, flags.station)
    location = await database.read(known_location, station.location)
    options = CsvOptions(
        flags.map or (), flags.tz, location.time_zone, flags.date_order, flags.decimal, station.code
    )
    table = read_csv(as_text(request.file, flags.encoding), options, request.received_at)
    description = table.description
    if station.elevation is not None and STATION_PRESSURE in table.names:
        description.append(
            f"pressure, where none is given: from {STATION_PRESSURE}, at {station.elevation:g} m"
        )
    await _claim_names(request, station.code, table.names)

    def entries() -> Iterator[Rows]:
        for block in table.blocks:
            readings, faults = columns_with_sea_level(block.readings, station.elevation)
            warnings = [
                f"line {block.lines[position]}: {error.message}" for position, error in faults.items()
            ]
            yield Rows(station.code, location.id, block._replace(readings=readings), warnings)

    return Contents(description, entries(), summary=table.notices)


async def _claim_names(request: Request, code: str, names: list[str]) -> None:
    """Registers the file's measurement names against the station's limit. A dry run only checks the limit."""
    try:
        if not request.dry_run:
            await request.database.write(sensor_names.claim, code, names, request.received_at)
        elif excess := sensor_names.beyond_limit(await request.database.read(sensor_names.of, code), names):
            raise sensor_names.TooManyNamesError(excess)
    except sensor_names.TooManyNamesError as error:
        raise BadInputError(f"{error}; name the columns to read with --map") from None
