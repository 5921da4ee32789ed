"""Every kind of write, with the queries whose results it changes. Each write builds on the earlier ones."""

from datetime import timedelta
from typing import NamedTuple

from barograph.admin.retractions import delete_readings
from core import clock
from core.clock import DAY, HOUR, rfc3339
from core.events.changes import change_messages
from core.weather.alerts import Alert, AlertChange, AlertKind, Change, Severity
from core.weather.forecasts import Step, new_forecast
from core.weather.providers import MET_NORWAY
from core.weather.warnings.bulletins import to_messages
from stores import alerts, cache_tags, current, forecasts, locations
from stores.history import summaries
from stores.stations import registration
from stores.stations.registration import Registration
from tests.caching.gateways import TOWN, ZONE
from tests.support.official_warnings import cap
from workers import trimming
from workers.maintenance import view_rebuilds

NOW = clock.now()
AGE = 20 * DAY


def _days(first, last):
    today = clock.to_datetime(NOW).date()
    return f'history(from: "{today + timedelta(first)}", to: "{today + timedelta(last)}") {{ date high }}'


def _raw(start, stop):
    return f'series(from: "{rfc3339(NOW + start)}", to: "{rfc3339(NOW + stop)}", step: RAW) {{ temperature }}'


CURRENT = "current { temperature source }"
# Each query reads one view, so that a missing tag is not hidden by another view's tag.
QUERIES = {
    "town": f'location(id: "1") {{ {CURRENT} }}',
    "town-found": f'locations(search: "town") {{ {CURRENT} }}',
    "town-stations": 'location(id: "1") { stations { code revoked reportEvery } }',
    "town-days": 'location(id: "1") { forecast { high } }',
    "town-hours": 'location(id: "1") { hourly { temperature } }',
    "town-hours-found": 'locations(search: "town") { hourly { temperature } }',
    "town-today": 'location(id: "1") { today { high } }',
    "town-credits": 'location(id: "1") { attributions }',
    "town-warnings": 'location(id: "1") { alerts(kinds: [OFFICIAL]) { event } }',
    "roof": f'location(id: "roof") {{ {CURRENT} }}',
    "roof-found": f'locations(search: "roof") {{ {CURRENT} }}',
    "roof-today": 'location(id: "roof") { today { high } }',
    "roof-days": f'location(id: "roof") {{ {_days(-2, 2)} }}',
    "roof-old-days": f'location(id: "roof") {{ {_days(-25, -15)} }}',
    "roof-old-series": f'location(id: "roof") {{ {_raw(-AGE - DAY, -AGE + DAY)} }}',
    "roof-alerts": 'location(id: "roof") { alerts(kinds: [HIGH_WIND]) { kind } }',
    "station": 'station(id: "roof") { lastSeenAt }',
    "station-current": f'station(id: "roof") {{ {CURRENT} }}',
    "station-series": f'station(id: "roof") {{ {_raw(-DAY, DAY)} }}',
    "pier": f'location(id: "pier") {{ {CURRENT} }}',
    "pier-found": f'locations(search: "pier") {{ {CURRENT} }}',
    "shed": 'location(id: "shed") { name }',
    "shed-station": 'station(id: "shed") { name }',
    "by-name": 'locations(search: "shed") { id }',
    "by-radius": "locations(near: {latitude: 0, longitude: 0}) { id }",
    "by-box": "locations(within: {south: -1, west: -1, north: 1, east: 1}) { id }",
    "alert": 'alert(id: "gale") { severity }',
}
SEARCHES = "by-name by-radius by-box"


class Write(NamedTuple):
    name: str
    do: object
    alters: str
    spares: str = f"pier pier-found {SEARCHES}"
    """Queries that the write must not evict. The pier is near the roof, and has readings of its own."""


def _staged(change, *args):
    return lambda gateways: gateways.database.write(change, gateways.connections.log, *args)


def add_site(code, longitude):
    return _staged(registration.register, Registration(code, locations.site(code, code, 0, longitude, ZONE)))


def _report(site, **values):
    return lambda gateways: gateways.report(site, **values)


def _forecast(gateways):
    steps = [Step(NOW + n * HOUR, temperature=float(n)) for n in range(30)]
    return gateways.send(new_forecast(MET_NORWAY, TOWN.id, NOW, steps, [], NOW))


def _warn(*args, **kwargs):
    warnings = cap(*args, "<areaDesc>Town</areaDesc><circle>0,0 2</circle>", **kwargs)
    return lambda gateways: gateways.connections.log.append(
        to_messages(warning.bulletin for warning in warnings), 30
    )


def _gale(connection, log, change, severity):
    alert = Alert("gale", "storm", "shed", AlertKind.FORECAST, severity, "Gale.", "shed", NOW, NOW)
    log.stage(connection, alerts.record(connection, [Change(change, alert)], NOW))


def _delete(connection, log, code, start, stop):
    delete_readings(connection, log, code, rfc3339(NOW + start), rfc3339(NOW + stop), clock.now())


def _lose_views(connection, log):
    lost = current.replace(connection, "roof", [])
    forecasts.delete_outlooks(connection, [TOWN.id])
    connection.execute(summaries.days.delete().where(summaries.days.c.location == "roof"))
    log.stage(connection, change_messages([*lost, f"forecast:{TOWN.id}", *cache_tags.all_history("roof")]))


def _trim(gateways):
    connections = gateways.connections
    connections.settings = connections.settings.model_copy(update={"keep_readings_days": 30})
    return trimming.trim(connections, NOW + 40 * DAY)


def _rebuild(view):
    return lambda gateways: view_rebuilds.VIEWS[view](gateways.connections)


_FROM_NEARBY_STATION = "town town-found"
_LIVE = f"{_FROM_NEARBY_STATION} roof roof-found roof-today roof-days station station-current station-series"
_OLD = "roof-old-days roof-old-series"
_FORECAST = "town-days town-hours town-hours-found town-today town-credits"
WRITES = [
    Write("a nearer station's first reading", _report("roof", temperature=1), _LIVE),
    Write("a newer reading", _report("roof", temperature=2), _LIVE, f"pier pier-found {SEARCHES} {_OLD}"),
    Write("a reading behind a nearer one", _report("pier", temperature=3), "pier pier-found", "town roof"),
    Write("an old reading", _report("roof", ago=AGE, temperature=4), _OLD),
    Write("a new site", add_site("shed", 0.01), f"shed shed-station {SEARCHES}", "town roof pier"),
    Write("its first reading", _report("shed", temperature=5), _FROM_NEARBY_STATION),
    Write("deleting it", _staged(_delete, "shed", -DAY, DAY), _FROM_NEARBY_STATION),
    Write("a new station", _staged(registration.register, Registration("mast", TOWN.id)), "town-stations"),
    Write("a new pace", _staged(registration.set_report_every, "mast", 5), "town-stations"),
    Write("revoking", _staged(registration.replace_key, "mast", None), "town-stations"),
    Write("a forecast", _forecast, _FORECAST),
    Write("a storm", _report("roof", wind_speed=40), "roof-alerts"),
    Write("a warning", _warn("first"), "town-warnings"),
    Write("its end", _warn("second", minute=1, kind="Cancel", refs=["first"]), "town-warnings"),
    Write("an alert", _staged(_gale, AlertChange.RAISED, Severity.MINOR), "alert"),
    Write("its update", _staged(_gale, AlertChange.UPDATED, Severity.SEVERE), "alert"),
    Write(
        "losing views",
        _staged(_lose_views),
        f"{_FROM_NEARBY_STATION} {_FORECAST} roof roof-days roof-old-days",
    ),
    Write(
        "rebuilding current",
        _rebuild("current"),
        f"{_FROM_NEARBY_STATION} roof roof-found station-current",
        SEARCHES,
    ),
    Write("rebuilding forecasts", _rebuild("forecasts"), _FORECAST, f"pier {SEARCHES}"),
    Write(
        "rebuilding history", _rebuild("history"), "roof-today roof-days roof-old-days", f"pier {SEARCHES}"
    ),
    Write("trimming", _trim, "roof-old-series station-series", f"pier {SEARCHES}"),
    Write(
        "deleting old readings",
        _staged(_delete, "roof", -AGE - 3 * DAY, -AGE + 3 * DAY),
        "roof-old-days",
        f"pier {SEARCHES}",
    ),
]
