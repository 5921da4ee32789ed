"""A client for the alert subgraph that can record alert changes, run queries and open subscriptions."""

import asyncio
from contextlib import AsyncExitStack, aclosing

import pytest
from msgspec.structs import replace

from core import clock
from core.http.graphql import Caller
from core.weather.alerts import (
    PRIVATE_ID_PREFIX,
    Alert,
    AlertChange,
    AlertKind,
    Change,
    EndReason,
    Owner,
    Severity,
)
from stores import alerts, locations
from subgraphs.alert.loaders import loaders
from subgraphs.alert.schema import schema
from subgraphs.hosting.local import LocalSubgraph


def change(key, change_type="RAISED", severity="SEVERE", location="bay", kind="HIGH_WIND"):
    ending = {"ends_at": 1000, "end_reason": EndReason.CLEARED} if change_type == "ENDED" else {}
    alert = Alert(
        key, "storm", location, AlertKind(kind), Severity(severity), "Wind.", "reef", 0, 0, **ending
    )
    return Change(AlertChange(change_type), alert)


def private_change(user, key, change_type="RAISED", location="bay", kind="RULE"):
    """Returns a change of the user's own alert, whose id is `own-KEY`."""
    change_type, alert = change(PRIVATE_ID_PREFIX + key, change_type, location=location, kind=kind)
    return Change(change_type, replace(alert, owner=Owner(user, f"rule:{key}", key)))


def summarize(event):
    return f"{event['alert']['id'].removeprefix('alert:')} {event['change']} {event['alert']['severity']}"


class Client:
    def __init__(self, connections, stack):
        self.caller = Caller()
        self._connections = connections
        self._stack = stack
        self._subgraph = LocalSubgraph(schema, loaders(connections))

    async def record(self, *changes, wake=True):
        def write(connection):
            messages = alerts.record(connection, changes, clock.now())
            self._connections.log.stage(connection, messages if wake else [])

        await self._connections.database.write(write)

    async def run_query(self, query, **variables):
        return await self._subgraph.fetch(query, variables, self.caller, mutation=False)

    async def subscribe(self, arguments):
        # An event in the same millisecond as the start of a subscription would be delivered to it.
        await asyncio.sleep(0.002)
        query = f"subscription {{ alerts({arguments}) {{ cursor change alert {{ id severity }} }} }}"
        responses = await self._stack.enter_async_context(
            aclosing(self._subgraph.subscribe(query, {}, self.caller))
        )
        stream = Stream(responses)
        self._stack.push_async_callback(stream.close)
        # This lets the subscription record its start time. It need not have reached the database yet.
        await asyncio.sleep(0.003)
        return stream


class Stream:
    """Reads only one response ahead, so a test that stops taking events acts like a client that has stopped
    reading.
    """

    def __init__(self, responses):
        self._responses = responses
        self._next = asyncio.ensure_future(anext(responses))

    async def next_response(self):
        answer = await asyncio.wait_for(self._next, 20)
        self._next = asyncio.ensure_future(anext(self._responses))
        return answer

    async def take(self, count):
        return [summarize((await self.next_response())["data"]["alerts"]) for _ in range(count)]

    async def close(self):
        self._next.cancel()
        await asyncio.gather(self._next, return_exceptions=True)
        await self._responses.aclose()


@pytest.fixture
async def client(connections):
    kinds = {
        "bay": locations.LocationKind.SITE,
        "hill": locations.LocationKind.SITE,
        "EGLL": locations.LocationKind.AIRPORT,
    }
    sites = [locations.Location(id, id, kind, None, None, 0, 0, "UTC") for id, kind in kinds.items()]
    await connections.database.write(locations.add, sites)
    async with AsyncExitStack() as stack:
        yield Client(connections, stack)
