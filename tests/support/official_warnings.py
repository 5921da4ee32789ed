"""Builds official weather warnings, and runs the warnings worker on them at times that a test chooses.

The formats are the US National Weather Service's (NWS) GeoJSON and Common Alerting Protocol (CAP) XML.
"""

import json

from core import clock
from core.clock import HOUR, MINUTE, rfc3339
from core.weather.alerts import Severity
from core.weather.warnings.bulletins import WARNINGS, Bulletin, Hazard, to_messages
from core.weather.warnings.shapes import pack
from ingest.parsers.cap import read_cap
from ingest.parsers.nws import read_nws
from stores import alerts, locations
from stores.alerts import events, zones
from stores.alerts import warnings as stored_warnings
from stores.locations import Location, LocationKind
from workers import warnings
from workers.warnings.scheduler import Scheduler

NOW = clock.now() // MINUTE * MINUTE
END = NOW + 6 * HOUR


def feature(id, ugc, minute=0, kind="Alert", refs=(), vtec=None, rings=None, **extra_properties):
    """Returns an NWS warning as a GeoJSON feature.

    `ugc` holds space-separated zone codes, `refs` the ids of earlier warnings, and `vtec` the action in the
    warning's event code, such as NEW.
    """
    properties = {
        "id": id,
        "sent": rfc3339(NOW - HOUR + minute * MINUTE),
        "status": "Actual",
        "messageType": kind,
        "event": "Wind Advisory",
        "headline": id,
        "severity": "Moderate",
        "expires": rfc3339(NOW + MINUTE),
        "ends": rfc3339(END),
        "geocode": {"UGC": ugc.split()},
        "references": [{"identifier": reference} for reference in refs],
        "parameters": {"VTEC": [f"/O.{vtec}.KSGF.WI.Y.0007.000000T0000Z-000000T0000Z/"]} if vtec else {},
    }
    geometry = rings and {"type": "Polygon", "coordinates": rings}
    return {"type": "Feature", "geometry": geometry, "properties": properties | extra_properties}


def collection(*features):
    return json.dumps({"features": features}).encode()


def nws(*args, **kwargs):
    """Builds a warning with `feature` and returns it as parsed by the NWS reader."""
    return read_nws(collection(feature(*args, **kwargs)))


def document(id, area, minute=0, kind="Alert", refs=(), status="Actual"):
    """Returns a warning as a CAP XML document."""
    references = " ".join(f"office,{reference},{rfc3339(NOW)}" for reference in refs)
    return f"""<alert xmlns="urn:oasis:names:tc:emergency:cap:1.2"><identifier>{id}</identifier>
    <sender>office</sender><sent>{rfc3339(NOW - HOUR + minute * MINUTE)}</sent><status>{status}</status>
    <msgType>{kind}</msgType><references>{references}</references><info><event>Gale</event>
    <severity>Severe</severity><expires>{rfc3339(END)}</expires><area>{area}</area></info></alert>""".encode()


def cap(*args, **kwargs):
    """Builds a warning with `document` and returns it as parsed by the CAP reader."""
    return read_cap(document(*args, **kwargs), ["en"])


def add_areas(connection, shapes_by_id):
    """Stores a gale warning for each entry, so that `Query.warningAreas` lists it without a worker."""
    for id, shapes in shapes_by_id.items():
        hazard = Hazard("Gale", Severity.SEVERE, id, "office", NOW, END, shapes=pack(shapes))
        stored_warnings.add_events(connection, [Bulletin(id, NOW, hazards=(hazard,))], NOW)
        stored_warnings.set_bounds(connection, stored_warnings.short_id(id), [(-90, -180, 90, 180)])


class WarningsHarness:
    """Drives the warnings worker directly, and reads the alerts that it raises for the test's locations."""

    def __init__(self, connections):
        self.connections, self.database, self.ids = connections, connections.database, set()
        self.scheduler = Scheduler(connections)

    async def add(self, **definitions):
        """Adds a location for each keyword.

        The value is `(latitude, longitude, *zone_codes)`, or a string of space-separated zone codes.
        """

        def write(connection):
            for id, definition in definitions.items():
                latitude, longitude, *codes = (
                    (-80, 0, *definition.split()) if isinstance(definition, str) else definition
                )
                locations.add(
                    connection, [Location(id, id, LocationKind.SITE, None, None, latitude, longitude, "UTC")]
                )
                zones.put(connection, id, zones.OPERATOR, codes)

        self.ids.update(definitions)
        await self.database.write(write)

    async def ingest(self, parsed, now=NOW):
        """Passes parsed warnings to the worker, and returns the alerts that are then active."""
        messages = to_messages(item.bulletin for item in parsed if item.bulletin)
        bulletins = [item for message in messages for item in WARNINGS.decoder.decode(message.value)]
        await warnings.store_events(self.connections, bulletins, now)
        return await self.at(now)

    async def at(self, now):
        """Runs the scheduled work that is due at `now`, and returns the alerts that are then active."""
        await self.scheduler.reconcile_due(now)
        return await self.in_force()

    async def in_force(self):
        return await self.database.read(alerts.active_by_location, self.ids)

    async def alert_changes(self, location):
        """Returns the location's alert events in order, each as its end reason or else its type of change."""
        page = await self.database.read(events.page, 0, 10_000)
        return [
            event.alert.end_reason or event.change
            for event in page.events
            if event.alert.location == location
        ]
