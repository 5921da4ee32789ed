"""Listen to alerts, and resume on the other gateway when their stream ends."""

import asyncio
import itertools
import json
from contextlib import suppress

import aiohttp

from tests.sockets import PROTOCOL

EVENT = "cursor change alert { kind location { id } }"
QUERY = f"""subscription ($ids: [ID!], $after: String) {{
  alerts(locationIds: $ids, after: $after) {{ {EVENT} }} }}"""
# Three heartbeats.
SILENCE_SECONDS = 36


class Subscriber:
    def __init__(self, api, locations, cursor):
        self.heard = []
        self._stream = None
        """The gateway that it is on, and the reply or socket."""
        self._api = api
        self._locations = locations
        self._cursor = cursor

    async def listen(self):
        for gateway in itertools.cycle(self._api.urls):
            with suppress(aiohttp.ClientError, TimeoutError):
                await self._follow(gateway)
            await asyncio.sleep(0.5)

    async def move_to(self, gateway):
        while not self._stream or self._stream[0] != gateway or self._stream[1].closed:
            if self._stream:
                await self._hang_up(self._stream[1])
            await asyncio.sleep(0.1)

    def _hear(self, answer):
        # As a client would, it takes an event that comes with errors for what it holds.
        if event := (answer.get("data") or {}).get("alerts"):
            self.heard.append(event)
            self._cursor = event["cursor"]


class EventStreamSubscriber(Subscriber):
    name = "server-sent events"

    async def _follow(self, gateway):
        body = {"query": QUERY, "variables": {"ids": self._locations}}
        headers = {"Accept": "text/event-stream", "Last-Event-ID": self._cursor}
        timeout = aiohttp.ClientTimeout(total=None, sock_read=SILENCE_SECONDS)
        url = f"{self._api.urls[gateway]}/graphql"
        async with self._api.session.post(url, json=body, headers=headers, timeout=timeout) as reply:
            self._stream = gateway, reply
            async for line in reply.content:
                if line.startswith(b"data:") and (data := line.removeprefix(b"data:").strip()):
                    self._hear(json.loads(data))

    async def _hang_up(self, reply):
        reply.close()


class SocketSubscriber(Subscriber):
    name = "WebSocket"

    async def _follow(self, gateway):
        payload = {"query": QUERY, "variables": {"ids": self._locations, "after": self._cursor}}
        answers = {
            "connection_ack": {"id": "1", "type": "subscribe", "payload": payload},
            "ping": {"type": "pong"},
        }
        url = f"{self._api.urls[gateway]}/graphql"
        async with self._api.session.ws_connect(url, protocols=[PROTOCOL]) as socket:
            self._stream = gateway, socket
            await socket.send_json({"type": "connection_init"})
            while (frame := await socket.receive(SILENCE_SECONDS)).type is aiohttp.WSMsgType.TEXT:
                message = frame.json()
                if message["type"] in answers:
                    await socket.send_json(answers[message["type"]])
                elif message["type"] == "next":
                    self._hear(message["payload"])
                else:
                    return

    async def _hang_up(self, socket):
        await socket.close()
