"""Looks up which National Weather Service (NWS) zones contain each crawled location.

Many NWS warnings name zones instead of giving a polygon, so they can only be matched to locations whose zones
are known.
"""

from collections.abc import Sequence
from http import HTTPStatus

import msgspec

from core.clock import DAY, Millis
from core.connections import Connections
from core.errors import BadInputError
from core.settings.providers import Quota
from core.weather.warnings.bulletins import qualify_zone_code, zone_code
from ingest.crawlers.client import Response
from ingest.crawlers.nws import base_url
from ingest.crawlers.provider import Provider
from stores.alerts import zones
from stores.demand import Subject
from stores.locations import Location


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

    async def store_zones(body: bytes, locations: Sequence[Location], _: Millis) -> list[str]:
        await connections.database.write(zones.put, locations[0].id, zones.NWS, _parse_zone_codes(body))
        return []  # The result lists warnings about skipped parts of the response. Nothing is skipped here.

    quotas = (Quota(60, "minute"),)
    return Provider(
        "nws-zones",
        DAY,
        quotas,
        request,
        store_zones,
        covers=zones.is_covered_by_nws,
        subject=Subject.WARNING_ZONES,
        includes_user_locations=True,
        # A 404 means that NWS does not cover the location, which is not a failure.
        check_response=lambda response: (
            Response(HTTPStatus.NO_CONTENT) if response.status == HTTPStatus.NOT_FOUND else response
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
