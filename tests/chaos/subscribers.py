"""The chaos suite's alert subscribers, over server-sent events and WebSocket. When its stream ends, a
subscriber resumes from its last cursor on the other gateway.
"""

import asyncio
import itertools
import json
from contextlib import suppress

import aiohttp

from tests.support.graphql_ws import PROTOCOL

EVENT = "cursor change alert { kind location { id } }"
QUERY = f"""subscription ($ids: [ID!], $after: String) {{
  alerts(locationIds: $ids, after: $after) {{ {EVENT} }} }}"""
# A stream counts as dead after three missed heartbeats.
SILENCE_SECONDS = 36


class Subscriber:
    def __init__(self, api, locations, cursor):
        self.received = []
        self._stream = None
        """The current gateway's name, and the open response or socket."""
        self._api = api
        self._locations = locations
        self._cursor = cursor

    async def listen(self):
        for gateway in itertools.cycle(self._api.urls):
            with suppress(aiohttp.ClientError, TimeoutError):
                await self._subscribe(gateway)
            await asyncio.sleep(0.5)

    async def move_to(self, gateway):
        """Disconnects repeatedly until the subscriber has reconnected to the given gateway."""
        while not self._stream or self._stream[0] != gateway or self._stream[1].closed:
            if self._stream:
                await self._disconnect(self._stream[1])
            await asyncio.sleep(0.1)

    def _record_event(self, result):
        # Like a real client, this uses the event's data even if the result also has errors.
        if event := (result.get("data") or {}).get("alerts"):
            self.received.append(event)
            self._cursor = event["cursor"]


class EventStreamSubscriber(Subscriber):
    name = "server-sent events"

    async def _subscribe(self, gateway):
        body = {"query": QUERY, "variables": {"ids": self._locations}}
        headers = {"Accept": "text/event-stream", "Last-Event-ID": self._cursor}
        timeout = aiohttp.ClientTimeout(total=None, sock_read=SILENCE_SECONDS)
        url = f"{self._api.urls[gateway]}/graphql"
        async with self._api.session.post(url, json=body, headers=headers, timeout=timeout) as response:
            self._stream = gateway, response
            async for line in response.content:
                if line.startswith(b"data:") and (data := line.removeprefix(b"data:").strip()):
                    self._record_event(json.loads(data))

    async def _disconnect(self, response):
        response.close()


class SocketSubscriber(Subscriber):
    name = "WebSocket"

    async def _subscribe(self, gateway):
        payload = {"query": QUERY, "variables": {"ids": self._locations, "after": self._cursor}}
        responses = {
            "connection_ack": {"id": "1", "type": "subscribe", "payload": payload},
            "ping": {"type": "pong"},
        }
        url = f"{self._api.urls[gateway]}/graphql"
        async with self._api.session.ws_connect(url, protocols=[PROTOCOL]) as socket:
            self._stream = gateway, socket
            await socket.send_json({"type": "connection_init"})
            while (frame := await socket.receive(SILENCE_SECONDS)).type is aiohttp.WSMsgType.TEXT:
                message = frame.json()
                if message["type"] in responses:
                    await socket.send_json(responses[message["type"]])
                elif message["type"] == "next":
                    self._record_event(message["payload"])
                else:
                    return

    async def _disconnect(self, socket):
        await socket.close()
