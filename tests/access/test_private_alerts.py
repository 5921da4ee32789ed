"""Tests that nobody but their owner can learn of a rule, a watched area or their alerts."""

import asyncio
import json
from contextlib import AsyncExitStack

from core import clock
from core.http.graphql import Caller
from core.security.identity import Identity
from core.weather.alerts import AlertKind
from stores import alerts
from stores.alerts import cursors
from subgraphs.alert.loaders import loaders
from subgraphs.alert.schema import schema
from subgraphs.hosting.local import LocalSubgraph
from tests.subgraphs.alert.conftest import change, private_change
from tests.support.asgi_server import next_event
from tests.support.fixtures import eventually
from tests.support.installation import installation
from tests.support.sample_data import add_sample, long_timeout_settings

KINDS = f"[{' '.join(AlertKind)}]"
CREATE = """mutation {
  createAlertRule(input: {name: "Secret", locationId: "bay", measurement: "temperature", above: 0}) { id }
  watchArea(input: {name: "Secret", near: {latitude: 0.3, longitude: 6.7}}) { id } }"""
OWN_ALERTS = "{ me { alertRules { activeAlert { id } } areas { alerts { id } } } }"
PAGE = "{ nodes { cursor alert { id } } pageInfo { hasNextPage startCursor endCursor } }"
PROBES = [
    f'{{ location(id: "bay") {{ alerts(kinds: {KINDS}) {{ id origin {{ name }} }} }} }}',
    f'{{ alertEvents(locationIds: ["bay"], kinds: {KINDS}, after: "0") {PAGE} }}',
    f'{{ alertEvents(kinds: {KINDS}, after: "0") {PAGE} }}',
    f"{{ alertEvents(locationIds: []) {PAGE} }}",
    '{ alertHistory(locationIds: ["bay"], first: 1) { nodes { id } pageInfo { hasNextPage endCursor } } }',
    "{ alertHistory { nodes { id } } }",
    '{ alertHistory(locationIds: ["user:ann"]) { nodes { id } } }',
    '{ user(id: "user:ann") { alertRules { id } areas { id } channels { id } } }',
]
BY_ID = ["query ($id: ID!) { alert(id: $id) { headline } }", "query ($id: ID!) { node(id: $id) { id } }"]


async def record(connections, *changes):
    def write(connection):
        connections.log.stage(connection, alerts.record(connection, changes, clock.now()))

    await connections.database.write(write)


async def test_every_answer_to_others_is_the_same_with_and_without_private_alerts(tmp_path):
    async with installation(long_timeout_settings(tmp_path)) as site, AsyncExitStack() as streams:
        key, client, ann = await add_sample(site), site.client, await site.auth_headers("ann")
        # The area's alert will come from this storm. The sample has another.
        await client.report(key, {"windGust": 40})
        await client.until(PROBES[0], lambda data: len(data["location"]["alerts"]) == 2)
        others = [{}, await site.auth_headers("bob"), await site.auth_headers("root", ["admin"])]
        for headers in (ann, *others[1:]):
            subscribe = f'mutation {{ subscribeToAlerts(locationId: "bay", kinds: {KINDS}) {{ id }} }}'
            await client.query(subscribe, headers)

        async def answers(probes, **variables):
            found = [await client.execute(probe, one, **variables) for one in others for probe in probes]
            return [(one.get("data"), [error["message"] for error in one.get("errors", ())]) for one in found]

        async def stream(headers, arguments):
            body = {"query": f"subscription {{ alerts{arguments} {{ alert {{ id kind }} }} }}"}
            request = client.session.post(
                "/graphql", json=body, headers=headers | {"Accept": "text/event-stream"}
            )
            return await streams.enter_async_context(request)

        async def kinds_until_marker(response):
            kinds = []
            while (alert := (await next_event(response))[1]["data"]["alerts"]["alert"])[
                "id"
            ] != "alert:marker":
                kinds.append(alert["kind"])
            return sorted(kinds)

        async def own_alert_ids():
            me = (await client.query(OWN_ALERTS, ann))["me"]
            found = [me["alertRules"][0]["activeAlert"], *me["areas"][0]["alerts"]]
            return len(found) == 2 and all(found) and [alert["id"] for alert in found]

        before = await answers(PROBES)
        # The owner subscribes first, so that the others would join her stream if it were shared.
        at_bay, saved = f'(locationIds: ["bay"], kinds: {KINDS})', f"(kinds: {KINDS})"
        own_streams = [
            await stream(ann, arguments) for arguments in (at_bay, saved, "", '(locationIds: "bay")')
        ]
        other_streams = [await stream(one, at_bay) for one in others]
        other_streams += [await stream(one, saved) for one in others[1:]]

        await client.query(CREATE, ann)
        ids = await eventually(own_alert_ids)

        # The owner asks first, so that the others would get her answers if those were cached.
        for probe in PROBES:
            await client.execute(probe, ann)
        assert await answers(PROBES) == before
        for id in ids:
            unknown = await answers(BY_ID, id=f"{id}0")
            # Neither the others' null nor the owner's alert may be served from the cache to the other side.
            for _ in range(2):
                assert await answers(BY_ID, id=id) == unknown
                assert "null" not in json.dumps([await client.query(query, ann, id=id) for query in BY_ID])
        late_streams = [await stream(ann, saved), await stream(others[1], saved[:-1] + ', after: "0")')]
        await record(site.connections, change("marker"))
        async with asyncio.timeout(30):
            received = [
                await kinds_until_marker(one) for one in (*own_streams, *late_streams, *other_streams)
            ]
        assert received == [["RULE"], ["HIGH_WIND", "RULE"], ["HIGH_WIND"], [], *[[]] * 7]


async def test_a_partner_of_the_same_name_and_a_forged_location_find_nothing(connections):
    await record(connections, private_change("ann", "frost"))
    subgraph = LocalSubgraph(schema, loaders(connections))
    query = f"""{{ alert(id: "own-frost") {{ id }} alertEvents(locationIds: []) {{ pageInfo {{ endCursor }} }}
      _entities(representations: [{{__typename: "Location", id: "user:ann"}}]) {{
        ... on Location {{ alerts(kinds: {KINDS}) {{ id }} }} }} }}"""

    async def ask(identity):
        data = (await subgraph.fetch(query, {}, Caller(identity=Identity(identity, 2**50)), mutation=False))[
            "data"
        ]
        return data["alert"], data["alertEvents"]["pageInfo"]["endCursor"] != "0", data["_entities"]

    assert await ask("user:ann") == ({"id": "alert:own-frost"}, True, [{"alerts": []}])
    assert await ask("partner:ann") == (None, False, [{"alerts": []}])


async def test_a_users_cursor_stays_valid_after_their_events_are_deleted(connections):
    read = connections.database.read
    await record(connections, private_change("ann", "frost"), change("gale"), private_change("bob", "heat"))
    heads = [await read(cursors.visible_head, user) for user in (None, "ann", "bob")]
    assert heads[0] < heads[1] < heads[2]

    await connections.database.write(cursors.trim, clock.now() + 1, 10)

    assert [await read(cursors.visible_head, user) for user in (None, "ann", "bob")] == heads
