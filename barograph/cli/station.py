"""`barograph station`."""

from typing import Annotated

import typer

from barograph.cli.running import command_group, with_data
from core.clock import rfc3339
from core.errors import BadInputError

app = command_group("Register stations and manage their keys.")

StationCode = Annotated[str, typer.Argument(metavar="ID", help="The station's id, such as reef.")]


@app.command()
def add(
    code: StationCode,
    location: Annotated[str | None, typer.Option(help="A GeoNames id, an ICAO code or a site's id.")] = None,
    name: Annotated[
        str | None, typer.Option(help="A name. With --lat and --lon, creates a new site.")
    ] = None,
    lat: Annotated[float | None, typer.Option(help="Degrees north.")] = None,
    lon: Annotated[float | None, typer.Option(help="Degrees east.")] = None,
    tz: Annotated[
        str | None, typer.Option(help="The site's IANA time zone. Default: the zone at its coordinates.")
    ] = None,
    expect_every: Annotated[
        int | None,
        typer.Option(min=1, max=7 * 86400, help="The usual number of seconds between the station's reports."),
    ] = None,
    elevation: Annotated[
        float | None,
        typer.Option(metavar="METRES", help="The barometer's height, to derive sea-level pressure."),
    ] = None,
) -> None:
    """Register a station and print its key. The key is not shown again."""
    from stores.registration import Registration, chosen_place, register

    station_location = chosen_place(code, location, name, (lat, lon), tz)
    if station_location is None:
        raise BadInputError("give either --location, or --name with --lat and --lon")
    request = Registration(code, station_location, name, expect_every, elevation)
    print(with_data(lambda connections: connections.database.write(register, connections.log, request)))


@app.command("list")
def list_stations() -> None:
    """List the stations, one per line, in tab-separated columns."""
    from stores import stations

    all_stations = with_data(lambda connections: connections.database.read(stations.page))
    print("id", "location", "state", "last seen", "name", sep="\t")
    for station in all_stations:
        last_seen = rfc3339(station.status.last_seen_at) if station.status.last_seen_at else "never"
        print(
            station.code,
            station.location,
            "revoked" if station.revoked else "active",
            last_seen,
            station.name,
            sep="\t",
        )


@app.command()
def rotate(code: StationCode) -> None:
    """Print a new key for a station, even a revoked one. Its old key stops working."""
    from stores.registration import replace_key_everywhere
    from stores.stations import new_key

    key = new_key()
    with_data(lambda connections: replace_key_everywhere(connections, code, key))
    print(key)


@app.command()
def revoke(code: StationCode) -> None:
    """Revoke a station's key. Its readings are kept."""
    from stores.registration import replace_key_everywhere

    with_data(lambda connections: replace_key_everywhere(connections, code, None))
