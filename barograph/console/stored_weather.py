"""Tells the console whether the database holds any weather, so that it can show its first-run page.

GraphQL cannot answer that, because its fields describe one location at a time, and a file can be imported for
any location.
"""

import asyncio
import time

import msgspec
from sqlalchemy import Connection, select

from barograph.serving.process import Process
from core.connections import Connections
from core.errors import UnavailableError
from core.http.asgi import Receive, Scope, Send, respond, respond_problem
from gateway.auth import forms
from stores import current, forecasts
from stores.alerts import warnings
from stores.history import summaries

PATH = "/console/stored-weather.json"
# Anyone may poll the route, so one answer from the database serves all requests for this long.
CACHE_SECONDS = 1.0
# Backfilled readings are only in the history, and the newest readings may be only in the current conditions.
_WEATHER_TABLES = (current.current_sources, summaries.origins, forecasts.outlooks, warnings.bulletins)


def has_weather(connection: Connection) -> bool:
    """Returns whether any reading, forecast or official warning is stored."""
    return any(connection.scalar(select(1).select_from(table).limit(1)) for table in _WEATHER_TABLES)


def add_stored_weather(process: Process, connections: Connections) -> None:
    lock = asyncio.Lock()
    answer: bool | None = None
    expires_at = 0.0

    async def cached_answer() -> bool | None:
        """Returns None if the database is unavailable."""
        nonlocal answer, expires_at
        async with lock:
            if time.monotonic() >= expires_at:
                try:
                    answer = await connections.database.read(has_weather)
                except UnavailableError:
                    answer = None
                expires_at = time.monotonic() + CACHE_SECONDS
            return answer

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "GET":
            await respond_problem(send, 405, "Send this request by GET.", [(b"allow", b"GET")])
        elif (is_stored := await cached_answer()) is None:
            await respond_problem(send, 503, "The database is unavailable.", [forms.RETRY_SOON])
        else:
            await respond(send, 200, msgspec.json.encode({"hasWeather": is_stored}), headers=[forms.NO_STORE])

    process.routes[PATH] = serve
