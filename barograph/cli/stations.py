"""The `barograph station` and `barograph location` commands.

A station has an id (named `code` in this module), and uploads readings with its secret key. It belongs to
a location: a GeoNames town, an airport, or a site, which is a custom location defined by coordinates. A
location's zones are the area codes by which official weather warnings are matched to that location.
"""

from typing import TYPE_CHECKING, Annotated

import typer

from barograph.cli.common import command_group, with_connections
from core.clock import rfc3339
from core.errors import BadInputError

if TYPE_CHECKING:
    from sqlalchemy import Connection

MAX_ZONES = 100
MAX_ZONES_FOUND = 50

station_app = command_group("Register stations and manage their keys.")
location_app = command_group("Configure a location.")

StationCode = Annotated[str, typer.Argument(metavar="ID", help="The station's id, such as reef.")]


@station_app.command()
def add(
    code: StationCode,
    location: Annotated[
        str | None, typer.Option(help="A GeoNames id, an ICAO code, a site's id or geo:LAT,LON.")
    ] = None,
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
    from stores.stations.registration import Registration, choose_location, register

    station_location = choose_location(code, location, name, (lat, lon), tz)
    if station_location is None:
        raise BadInputError("give either --location, or --name with --lat and --lon")
    registration = Registration(code, station_location, name, expect_every, elevation)
    # `register` returns the station's new key.
    print(
        with_connections(
            lambda connections: connections.database.write(register, connections.log, registration)
        )
    )


@station_app.command("list")
def list_stations() -> None:
    """List the stations, one per line, in tab-separated columns."""
    from stores.stations import registry

    all_stations = with_connections(lambda connections: connections.database.read(registry.list_stations))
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


@station_app.command()
def rotate(code: StationCode) -> None:
    """Print a new key for a station, even a revoked one. Its old key stops working."""
    from stores.stations.registration import replace_key_everywhere
    from stores.stations.registry import new_key

    key = new_key()
    with_connections(lambda connections: replace_key_everywhere(connections, code, key))
    print(key)


@station_app.command()
def revoke(code: StationCode) -> None:
    """Revoke a station's key. Its readings are kept."""
    from stores.stations.registration import replace_key_everywhere

    with_connections(lambda connections: replace_key_everywhere(connections, code, None))


@location_app.command("zones")
def set_zones(
    location: Annotated[str, typer.Argument(help="A GeoNames id, an ICAO code, a site's id or geo:LAT,LON.")],
    codes: Annotated[
        list[str] | None,
        typer.Argument(help="Codes such as MOZ034 or FR821, from the UGC, SAME, EMMA_ID or another scheme."),
    ] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Remove all of the location's zones.")] = False,
) -> None:
    """Set the warning zones that a location lies in.

    Zones that were looked up from the US National Weather Service stay, unless you use --clear. Without any
    codes, print the current zones. `barograph location find-zone NAME` finds a zone's code.
    """

    from stores.alerts import zones
    from stores.stations.registration import require_location

    new_zone_codes = [
        _parse_zone_code(code) for argument in codes or [] for code in argument.replace(",", " ").split()
    ]
    if clear and new_zone_codes:
        raise BadInputError("give either codes or --clear")
    if len(new_zone_codes) > MAX_ZONES:
        raise BadInputError(f"a location can have at most {MAX_ZONES} zones")

    def update_zones(connection: "Connection") -> list[tuple[str, str]]:
        location_id = require_location(connection, location).id
        # Zones are stored by origin: `OPERATOR` for those set with this command, and `NWS` for those looked
        # up from the US National Weather Service.
        if new_zone_codes or clear:
            zones.put(connection, location_id, zones.OPERATOR, new_zone_codes)
        if clear:
            zones.put(connection, location_id, zones.NWS, [])
        return zones.of_location(connection, location_id)

    for code, origin in with_connections(lambda connections: connections.database.write(update_zones)):
        print(code, origin, sep="\t")


@location_app.command("find-zone")
def find_zone(
    name: Annotated[list[str], typer.Argument(help="The start of any words of a name, in any language.")],
) -> None:
    """Find warning zones by name, and print the code, name and issuer of each.

    Barograph knows the zones that its warning feeds and imported warnings have mentioned.
    """
    from stores.alerts import zone_names

    text = " ".join(name)
    found = with_connections(
        lambda connections: connections.database.read(zone_names.search, text, MAX_ZONES_FOUND + 1)
    )
    if not found:
        raise BadInputError(
            f"no known zone is called {text!r:.80}; a zone is known once a feed or an import has mentioned it"
        )
    for zone in found[:MAX_ZONES_FOUND]:
        print(*zone, sep="\t")
    if len(found) > MAX_ZONES_FOUND:
        print("… and more; give more of the name")


def _parse_zone_code(text: str) -> str:
    from core.weather.warnings.bulletins import zone_code

    if code := zone_code(text):
        return code
    raise BadInputError(f"{text!r:.80} is no zone's code; give one such as MOZ034, 029105 or FR821")
