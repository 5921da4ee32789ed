"""`barograph station`."""

from typing import Annotated

import typer

from barograph.cli.running import command_group, with_data
from core.clock import rfc3339
from core.errors import BadInputError

app = command_group("Register stations and manage their keys.")

Code = Annotated[str, typer.Argument(metavar="ID", help="The station's id, such as reef.")]


@app.command()
def add(
    code: Code,
    location: Annotated[str | None, typer.Option(help="A GeoNames id, an ICAO code or a site's id.")] = None,
    name: Annotated[str | None, typer.Option(help="With --lat and --lon, makes a site of its own.")] = None,
    lat: Annotated[float | None, typer.Option(help="Degrees north.")] = None,
    lon: Annotated[float | None, typer.Option(help="Degrees east.")] = None,
    tz: Annotated[
        str | None, typer.Option(help="The site's IANA zone. By default, by its coordinates.")
    ] = None,
    expect_every: Annotated[
        int | None, typer.Option(min=1, max=7 * 86400, help="The seconds between its usual reports.")
    ] = None,
    elevation: Annotated[
        float | None,
        typer.Option(metavar="METRES", help="The barometer's height, to derive sea-level pressure."),
    ] = None,
) -> None:
    """Register a station and print its key, which is shown only this once."""
    from stores.registration import Registration, chosen_place, register

    place = chosen_place(code, location, name, (lat, lon), tz)
    if place is None:
        raise BadInputError("give either --location, or --name with --lat and --lon")
    request = Registration(code, place, name, expect_every, elevation)
    print(with_data(lambda connections: connections.database.write(register, connections.log, request)))


@app.command("list")
def list_stations() -> None:
    """List the stations, one a line, with tabs between the columns."""
    from stores import stations

    found = with_data(lambda connections: connections.database.read(stations.page))
    print("id", "location", "state", "last seen", "name", sep="\t")
    for station in found:
        seen = rfc3339(station.status.last_seen_at) if station.status.last_seen_at else "never"
        print(
            station.code,
            station.location,
            "revoked" if station.revoked else "active",
            seen,
            station.name,
            sep="\t",
        )


@app.command()
def rotate(code: Code) -> None:
    """Print a new key for a station, also a revoked one. Its old key stops working."""
    from stores.registration import replace_key_everywhere
    from stores.stations import new_key

    key = new_key()
    with_data(lambda connections: replace_key_everywhere(connections, code, key))
    print(key)


@app.command()
def revoke(code: Code) -> None:
    """Stop a station's key from working. Its readings stay."""
    from stores.registration import replace_key_everywhere

    with_data(lambda connections: replace_key_everywhere(connections, code, None))
