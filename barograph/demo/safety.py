"""Keeps `serve --demo` away from real data.

The demo gives an administrator's token to anyone who clicks its sign-in button. The checks here turn that off
unless the server is local, the request is local, and the database holds only the demo's own data. The demo
creates stations and two users, but no partners (API clients) or weather providers. Rules, areas and
channels belong to users, so a database with anyone else's counts as real.
"""

from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import urlsplit

from sqlalchemy import Connection, select

from barograph.demo.stations import STATION_LOCATIONS
from core.http.asgi import Scope, header
from core.settings import Settings
from stores import providers
from stores.access import partners
from stores.stations import registry
from stores.users.profiles import users

VISITOR_USER = "demo-visitor"
ROBOT_USER = "demo-robot"
_PROXY_HEADERS = (b"forwarded", b"via", b"x-forwarded-for", b"x-forwarded-host", b"x-real-ip")


def isolated_settings(settings: Settings) -> Settings:
    """Gives the demo its own data folder, unless BAROGRAPH_DATA is set.

    If the database is in that folder, the demo also gets its own namespace, and does not use the real
    installation's archive of API requests.
    """
    if "data" in settings.model_fields_set:
        return settings
    overrides: dict[str, object] = {"data": settings.data / "demo"}
    if not settings.database_url:
        # The namespace prefixes the names of topics and consumer groups. With the real installation's
        # namespace, the demo would join its consumer groups and store real readings in the demo's database.
        overrides |= {
            "namespace": f"demo-{settings.namespace}",
            "archive_folder": None,
            "archive_s3_url": None,
        }
    return settings.model_copy(update=overrides)


def exposure_reason(host: IPv4Address | IPv6Address, settings: Settings) -> str | None:
    """Returns why the server might be reachable from other machines or might serve real data, or None."""
    if not host.is_loopback:
        return f"the server listens on {host}, which other machines may reach"
    if settings.public_url or settings.trusted_proxies:
        return "the settings name a public address or a proxy"
    # Without a database URL the demo has a database of its own, so remote subgraphs would read a different
    # one.
    if (settings.subgraph_url or settings.subgraph_urls) and not settings.database_url:
        return "the settings name subgraphs that may hold other data"
    return None


def describe_real_data(connection: Connection) -> str | None:
    """Describes the data in the database that the demo did not create, or returns None if there is none."""
    other_users = select(users.c.user).where(users.c.user.not_in((VISITOR_USER, ROBOT_USER))).limit(1)
    has_other = {
        "stations": any(
            station.code not in STATION_LOCATIONS
            for station in registry.list_stations(connection, limit=len(STATION_LOCATIONS) + 1)
        ),
        "users": connection.scalar(other_users) is not None,
        "partners": bool(partners.list_all(connection)),
        "providers": bool(providers.statuses(connection)),
    }
    kinds = [kind for kind, is_present in has_other.items() if is_present]
    return f"the database has {' and '.join(kinds)} that are not the demo's" if kinds else None


def non_local_reason(scope: Scope) -> str | None:
    """Returns why a request might not be from a local user, or None if it is local.

    A loopback address can also be reached through a proxy, by another site's page, or by DNS rebinding.
    """
    host, origin = header(scope, b"host") or "", header(scope, b"origin")
    if any(header(scope, name) is not None for name in _PROXY_HEADERS):
        return "the request came through a proxy"
    if not _is_local(host):
        return "the request is not addressed to localhost"
    if origin not in (None, f"http://{host}"):
        return "the request came from another site"
    return None


def _is_local(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ip_address(name).is_loopback
    except ValueError:
        return False
