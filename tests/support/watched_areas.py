"""Watches areas through the API, and runs the warnings worker on them step by step."""

import json
from functools import partial
from itertools import count

from msgspec.structs import replace

from core.clock import MINUTE
from core.http.graphql import Caller
from core.security.identity import Identity
from core.weather.events import Measurements, new_reading
from core.weather.storms import Thresholds
from stores.alerts import events
from subgraphs.alert.loaders import loaders
from subgraphs.alert.schema import schema
from subgraphs.hosting.local import LocalSubgraph
from tests.support.official_warnings import NOW, WarningsHarness
from workers.alerts.detection import DetectorCache
from workers.runtime.task_types import apply_and_save
from workers.warnings.area_matcher import AreaMatcher
from workers.warnings.rechecks import recheck_queued

WATCH = "mutation ($input: AreaInput!) { watchArea(input: $input) { id } }"
UNWATCH = "mutation ($id: ID!) { unwatchArea(id: $id) }"


def box(west, south, east, north):
    return [[west, south], [east, south], [east, north], [west, north], [west, south]]


def polygon(*rings):
    return json.dumps({"type": "Polygon", "coordinates": rings})


class AreasHarness(WarningsHarness):
    def __init__(self, connections):
        super().__init__(connections)
        self.matcher = AreaMatcher(connections)
        self.area_ids = {}
        self._subgraph = LocalSubgraph(schema, loaders(connections))
        self._versions = count(1)

    async def run(self, query, user="ann", scopes=(), **variables):
        identity = user and Identity(f"user:{user}", 2**50, frozenset(scopes))
        is_mutation = query.startswith("mutation")
        return await self._subgraph.fetch(query, variables, Caller(identity=identity), mutation=is_mutation)

    async def watch(self, user="ann", min_severity="MINOR", **definitions):
        """Watches an area for each keyword: GeoJSON text, `(latitude, longitude, km)`, or a list of zones."""
        for name, definition in definitions.items():
            if isinstance(definition, tuple):
                given = {"near": dict(zip(("latitude", "longitude", "radiusKm"), definition, strict=True))}
            else:
                given = {"geoJson" if isinstance(definition, str) else "zones": definition}
            response = await self.run(WATCH, user, input={"name": name, "minSeverity": min_severity, **given})
            assert "errors" not in response, response
            self.area_ids[name] = response["data"]["watchArea"]["id"]

    async def unwatch(self, name, user="ann"):
        assert "errors" not in await self.run(UNWATCH, user, id=self.area_ids[name])

    async def at(self, now=NOW):
        """Does all work that is due, and returns the names of the areas that then have an alert."""
        await self.matcher.catch_up(now)
        await self.scheduler.reconcile_due(now)
        await recheck_queued(self.connections, now)
        last = {event.alert.id: event.alert for event in await self.private_events()}
        return {alert.owner.origin_name for alert in last.values() if not alert.end_reason}

    async def measure(self, location, minute, **values):
        """Passes a reading of the location's own station to the storm detector."""
        time = NOW + minute * MINUTE
        reading = new_reading(f"{location}-station", location, time, Measurements(**values), time)
        detectors = partial(DetectorCache, Thresholds.from_settings(self.connections.settings), False)
        versioned = replace(reading, version=next(self._versions))
        await self.database.write(partial(apply_and_save, detectors), [versioned])

    async def private_events(self):
        found = (await self.database.read(events.page, 0, 10_000)).events
        return [event for event in found if event.alert.owner]

    async def area_changes(self, name):
        """Returns the area's events in order, each as its end reason or else its type of change."""
        return [
            event.alert.end_reason or event.change
            for event in await self.private_events()
            if event.alert.owner.origin_name == name
        ]
