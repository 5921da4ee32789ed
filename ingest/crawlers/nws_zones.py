"""Looks up which National Weather Service (NWS) zones contain each crawled location.

Many NWS warnings name zones instead of giving a polygon, so they can only be matched to locations whose zones
are known. For a watched area, the zones of some sample locations in it are looked up.
"""

from collections.abc import Sequence
from http import HTTPStatus

import msgspec
from sqlalchemy import Connection

from core import clock
from core.clock import DAY, Millis
from core.connections import Connections
from core.errors import BadInputError
from core.settings.providers import Quota
from core.weather.warnings.bulletins import qualify_zone_code, zone_code
from ingest.crawlers.client import Response
from ingest.crawlers.nws import base_url
from ingest.crawlers.provider import Provider
from stores.alerts import area_samples, zones
from stores.demand import Subject
from stores.locations import Location, by_ids

# More than the quota allows in a cycle, so that a few failing samples do not slow down the others.
SAMPLES_PER_CYCLE = 200
_NOT_COVERED = b"not covered"


class _Zones(msgspec.Struct, rename="camel"):
    forecast_zone: str | None = None
    county: str | None = None
    fire_weather_zone: str | None = None


class _Point(msgspec.Struct):
    properties: _Zones


def provider(connections: Connections) -> Provider:
    """Returns the crawler's description: it requests each location's zones once a day, and stores them."""

    # Each request is for one location, so `locations` has one element.
    def request(locations: Sequence[Location]) -> tuple[str, dict[str, str]]:
        # NWS responds with a redirect to any other form of the coordinates, such as one with a trailing zero.
        point = ",".join(f"{degrees:.4f}".rstrip("0").rstrip(".") for degrees in locations[0].point)
        return f"{base_url(connections)}/points/{point}", {}

    def add_samples(connection: Connection, locations: list[Location]) -> list[Location]:
        # With on-demand fetching, the `warnings` worker asks for the samples, which is quicker.
        if connections.settings.live:
            return locations
        due = area_samples.due(connection, clock.now(), SAMPLES_PER_CYCLE)
        return list(dict.fromkeys([*locations, *by_ids(connection, due).values()]))

    async def store_zones(body: bytes, locations: Sequence[Location], now: Millis) -> list[str]:
        id, codes = locations[0].id, None if body is _NOT_COVERED else _parse_zone_codes(body)

        def write(connection: Connection) -> None:
            if codes:
                zones.put(connection, id, zones.NWS, codes)
            area_samples.record_look_up(connection, id, now)

        await connections.database.write(write)
        return []  # The result lists warnings about skipped parts of the response. Nothing is skipped here.

    quotas = (Quota(60, "minute"),)
    return Provider(
        "nws-zones",
        DAY,
        quotas,
        request,
        store_zones,
        covers=zones.is_covered_by_nws,
        substitutes=add_samples,
        subject=Subject.WARNING_ZONES,
        includes_user_locations=True,
        # A 404 means that NWS does not cover the location, which is not a failure.
        check_response=lambda response: (
            Response(HTTPStatus.OK, body=_NOT_COVERED)
            if response.status == HTTPStatus.NOT_FOUND
            else response
        ),
    )


def _parse_zone_codes(body: bytes) -> list[str]:
    try:
        properties = msgspec.json.decode(body, type=_Point).properties
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise BadInputError(f"this is not NWS's description of a point ({error})") from None
    # Each link is a URL that ends in a zone's code, paired with whether that is a fire weather zone.
    links = (
        (properties.forecast_zone, False),
        (properties.county, False),
        (properties.fire_weather_zone, True),
    )
    codes = [
        qualify_zone_code(code, is_fire_zone)
        for link, is_fire_zone in links
        if link and (code := zone_code(link.rpartition("/")[2]))
    ]
    if not codes:
        raise BadInputError("the response names no zone")
    return codes
