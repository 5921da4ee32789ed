"""Official warnings as their issuers write them, and a worker that is told the time."""

import json

from core import clock
from core.clock import HOUR, MINUTE, rfc3339
from core.weather.warnings.bulletins import WARNINGS, to_messages
from ingest.readers.cap import read_cap
from ingest.readers.nws import read_nws
from stores import alerts, locations, zones
from stores.alerts import events
from stores.locations import Kind, Location
from workers import warnings
from workers.warnings.scheduling import Scheduler

NOW = clock.now() // MINUTE * MINUTE
END = NOW + 6 * HOUR


def feature(id, ugc, minute=0, kind="Alert", refs=(), vtec=None, rings=None, **more):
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
        "references": [{"identifier": one} for one in refs],
        "parameters": {"VTEC": [f"/O.{vtec}.KSGF.WI.Y.0007.000000T0000Z-000000T0000Z/"]} if vtec else {},
    }
    geometry = rings and {"type": "Polygon", "coordinates": rings}
    return {"type": "Feature", "geometry": geometry, "properties": properties | more}


def collection(*features):
    return json.dumps({"features": features}).encode()


def nws(*given, **named):
    return read_nws(collection(feature(*given, **named)))


def document(id, area, minute=0, kind="Alert", refs=(), status="Actual"):
    references = " ".join(f"office,{one},{rfc3339(NOW)}" for one in refs)
    return f"""<alert xmlns="urn:oasis:names:tc:emergency:cap:1.2"><identifier>{id}</identifier>
    <sender>office</sender><sent>{rfc3339(NOW - HOUR + minute * MINUTE)}</sent><status>{status}</status>
    <msgType>{kind}</msgType><references>{references}</references><info><event>Gale</event>
    <severity>Severe</severity><expires>{rfc3339(END)}</expires><area>{area}</area></info></alert>""".encode()


def cap(*given, **named):
    return read_cap(document(*given, **named), ["en"])


class World:
    def __init__(self, connections):
        self.connections, self.database, self.ids = connections, connections.database, set()
        self.scheduler = Scheduler(connections)

    async def add(self, **places):
        """Each is a point, or the codes of its zones, or a point followed by them."""

        def write(connection):
            for id, given in places.items():
                north, east, *codes = (-80, 0, *given.split()) if isinstance(given, str) else given
                locations.add(connection, [Location(id, id, Kind.SITE, None, None, north, east, "UTC")])
                zones.put(connection, id, zones.OPERATOR, codes)

        self.ids.update(places)
        await self.database.write(write)

    async def hear(self, found, now=NOW):
        messages = to_messages(one.bulletin for one in found if one.bulletin)
        news = [one for message in messages for one in WARNINGS.decoder.decode(message.value)]
        await warnings.take(self.connections, news, now)
        return await self.at(now)

    async def at(self, now):
        await self.scheduler.settle_due(now)
        return await self.in_force()

    async def in_force(self):
        return await self.database.read(alerts.in_force, self.ids)

    async def story(self, location):
        page = await self.database.read(events.page, 0, 10_000)
        return [one.alert.end_reason or one.change for one in page.events if one.alert.location == location]
