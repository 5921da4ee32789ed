"""`barograph location`."""

from typing import TYPE_CHECKING, Annotated

import typer

from barograph.cli.running import command_group, with_data
from core.errors import BadInputError

if TYPE_CHECKING:
    from sqlalchemy import Connection

MAX_ZONES = 100

app = command_group("Configure a location.")


@app.command("zones")
def set_zones(
    location: Annotated[str, typer.Argument(help="A GeoNames id, an ICAO code or a site's id.")],
    codes: Annotated[
        list[str] | None, typer.Argument(help="Zone codes, such as UGC, SAME, WARNCELLID or NUTS3.")
    ] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Remove all of the location's zones.")] = False,
) -> None:
    """Replace the warning zones that a location lies in. Without any codes, print the current zones."""

    from stores import zones
    from stores.registration import known_location

    new_codes = [
        _parse_zone_code(code) for argument in codes or [] for code in argument.replace(",", " ").split()
    ]
    if clear and new_codes:
        raise BadInputError("give either codes or --clear")
    if len(new_codes) > MAX_ZONES:
        raise BadInputError(f"a location lies in at most {MAX_ZONES} zones")

    def update_zones(connection: "Connection") -> list[tuple[str, str]]:
        id = known_location(connection, location).id
        if new_codes or clear:
            zones.put(connection, id, zones.OPERATOR, new_codes)
        if clear:
            zones.put(connection, id, zones.NWS, [])
        return zones.of_location(connection, id)

    for code, origin in with_data(lambda connections: connections.database.write(update_zones)):
        print(code, origin, sep="\t")


def _parse_zone_code(text: str) -> str:
    from core.weather.warnings.zones import zone_code

    if code := zone_code(text):
        return code
    raise BadInputError(f"{text!r:.80} is no zone's code; give one such as MOZ034, 029105 or FR821")
