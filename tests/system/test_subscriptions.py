"""Tests that alerts reach real JavaScript clients, and that a subscriber misses none when a gateway or a
subgraph is killed.
"""

import asyncio
import itertools
import json

from core.clock import SECOND, now, rfc3339
from tests.support.asgi_server import free_port, next_event
from tests.support.deployment import open_client
from tests.support.fixtures import eventually
from tests.support.graphql_ws import next_message, open_socket, start
from tests.support.node import node_modules, run_script

CLIENTS = """
import { createClient as overSocket } from "graphql-ws";
import { createClient as overEvents } from "graphql-sse";
import WebSocket from "ws";

const { url, key, query } = JSON.parse(process.argv[1]);
const socket = overSocket({ url: `${url.replace("http", "ws")}/graphql`, webSocketImpl: WebSocket });
const first = (client, on) => new Promise((next, error) =>
  client.subscribe({ query }, { next, error, complete: () => error("ended") }, on));
let connected;
const listening = new Promise((resolve) => (connected = resolve));
const alerts = [first(socket)];
await socket.iterate({ query: "{ __typename }" }).next();
alerts.push(first(overEvents({ url: `${url}/graphql` }), { connected }));
await listening;
await fetch(`${url}/v1/telemetry`, {
  method: "POST", headers: { authorization: `Bearer ${key}` }, body: '{"windSpeed": 40}' });
console.log(JSON.stringify(await Promise.all(alerts)));
process.exit();
"""


async def add_site(deployment, client, code):
    key = await asyncio.to_thread(deployment.add_site, code)
    data = await client.query("query ($id: ID!) { station(id: $id) { location { id } } }", id=code)
    return key, data["station"]["location"]["id"]


async def test_the_real_graphql_ws_and_graphql_sse_clients_receive_alerts(deployment, client):
    folder = node_modules("graphql@16.15.0", "graphql-ws@6.0.6", "graphql-sse@2.6.0", "ws@8.18.3")
    key, site_id = await add_site(deployment, client, "heard")
    query = (
        f'subscription {{ alerts(locationIds: ["{site_id}"]) {{ alert {{ kind location {{ name }} }} }} }}'
    )
    received = await run_script(
        folder, CLIENTS, json.dumps({"url": deployment.url, "key": key, "query": query})
    )
    assert (
        received
        == [{"data": {"alerts": {"alert": {"kind": "HIGH_WIND", "location": {"name": "heard"}}}}}] * 2
    )


async def test_a_subscriber_whose_gateway_is_killed_resumes_on_another_with_every_event_once(
    deployment, client
):
    key, site_id = await add_site(deployment, client, "resumed")
    where = f'locationIds: ["{site_id}"]'
    poll_query = (
        f"query ($after: String) {{ alertEvents({where}, after: $after) {{ nodes {{ cursor change }} }} }}"
    )
    first_cursor = await client.query(f"{{ alertEvents({where}) {{ pageInfo {{ endCursor }} }} }}")
    first_cursor = first_cursor["alertEvents"]["pageInfo"]["endCursor"]
    body = {"query": f'subscription {{ alerts({where}, after: "{first_cursor}") {{ change }} }}'}
    times = itertools.count(now() - 7000 * SECOND, 301 * SECOND)

    async def report_wind(*speeds):
        for speed in speeds:
            assert (
                await client.report(key, {"time": rfc3339(next(times)), "windSpeed": speed})
            ).status == 202

    async def receive(response):
        _, result = await next_event(response)
        return {"cursor": response.last_event_id, **result["data"]["alerts"]}

    deployment.roles["doomed"], deployment.ports["doomed"] = ["gateway"], free_port()
    try:
        await asyncio.to_thread(deployment.start, "doomed")
        async with open_client(deployment.url_of("doomed")) as doomed:
            response = await doomed.session.post(
                "/graphql", json=body, headers={"Accept": "text/event-stream"}
            )
            await report_wind(40)
            await client.until(poll_query, lambda data: data["alertEvents"]["nodes"], after=first_cursor)
            received = [await receive(response)]
    finally:
        deployment.kill("doomed")
        del deployment.roles["doomed"]
    await report_wind(*[5] * 8, 40)
    await client.until(poll_query, lambda data: len(data["alertEvents"]["nodes"]) == 3, after=first_cursor)

    resuming = {"Accept": "text/event-stream", "Last-Event-ID": received[-1]["cursor"]}
    response = await client.session.post("/graphql", json=body, headers=resuming)
    socket = await open_socket(client.session)
    await start(socket, f'subscription {{ alerts({where}, after: "{received[-1]["cursor"]}") {{ change }} }}')
    received += [await receive(response), await receive(response)]
    on_socket = [await next_message(socket), await next_message(socket)]
    if "subgraphs" in deployment.roles:
        deployment.kill("subgraphs")
    await report_wind(*[5] * 8)
    if "subgraphs" in deployment.roles:
        await asyncio.to_thread(deployment.start, "subgraphs")
    received.append(await receive(response))
    on_socket.append(await next_message(socket))

    assert [event["change"] for event in received] == ["RAISED", "ENDED"] * 2
    assert [message["payload"]["data"]["alerts"]["change"] for message in on_socket] == [
        event["change"] for event in received[1:]
    ]
    stored = await eventually(lambda: client.query(poll_query, after=first_cursor))
    assert received == stored["alertEvents"]["nodes"]
