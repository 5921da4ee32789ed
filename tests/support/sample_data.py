"""Sample data for a running installation: one location with a station, two past days of readings, current
conditions and an alert.
"""

from core import clock
from core.settings import Settings
from core.weather.alerts import Alert, AlertChange, AlertKind, Change, Severity
from stores import alerts

LOCATION_ID = "bay"
STATION = "station:bay"
ALERT = "alert:gale"
NAME = 'Bay of "São; Tomé"'

_REGISTER = "mutation ($input: StationInput!) { registerStation(input: $input) { key } }"
_WEATHER = """{ location(id: "bay") {
    current { temperature } today { high } history(from: "2024-03-01", to: "2024-03-02") { date }
} }"""
_READINGS = [
    {"time": "2024-03-01T06:00:00Z", "temperature": -5},
    {"time": "2024-03-01T12:00:00Z", "temperature": 10, "precipitation": 25.4},
    {"time": "2024-03-02T12:00:00Z", "temperature": 0},
]


def long_timeout_settings(folder, **overrides):
    """Returns settings whose subgraph timeout is too long for a busy test machine to reach."""
    return Settings(data=folder, subgraph_timeout=60, **overrides)


async def add_sample(instance):
    """Adds the sample data, waits until the API serves it, and returns the station's key."""
    operator = await instance.auth_headers("root", scopes=["admin"])
    station = {"id": LOCATION_ID, "name": NAME, "latitude": 0.3, "longitude": 6.7, "timeZone": "UTC"}
    key = (await instance.client.query(_REGISTER, operator, input=station))["registerStation"]["key"]
    for body in (_READINGS, {"temperature": 20}):
        assert (await instance.client.report(key, body)).status == 202
    now = clock.now()
    gale = Alert(
        "gale", "storm", LOCATION_ID, AlertKind.HIGH_WIND, Severity.SEVERE, "Gale.", LOCATION_ID, now, now
    )

    def record(connection):
        instance.connections.log.stage(
            connection, alerts.record(connection, [Change(AlertChange.RAISED, gale)], now)
        )

    await instance.connections.database.write(record)
    await instance.client.until(_WEATHER, lambda data: _has_sample_weather(**data["location"]))
    return key


def _has_sample_weather(current, today, history):
    return current == {"temperature": 20} and today and len(history) == 2
