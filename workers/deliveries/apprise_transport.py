"""Makes Apprise's plugins send their requests through the checked HTTP client.

A plugin calls the blocking `requests` library, which follows redirects, uses proxies and connects to any
address. Here its module gets a replacement for that library. The plugin runs in a greenlet, which pauses
while the event loop makes each request, so a slow service occupies no thread and can be cancelled.
"""

import asyncio
import json
import logging
import re
import sys
from base64 import b64encode
from collections.abc import Callable
from contextvars import ContextVar
from functools import partialmethod
from io import BytesIO
from math import ceil
from typing import Any
from urllib.parse import urlencode

import requests
from apprise import NotifyBase
from sqlalchemy.util import await_, greenlet_spawn
from yarl import URL

from workers.deliveries.client import Client, PostResult

# Matrix needs the most: three to find the server, one to log in, one to join the room and one to send.
MAX_REQUESTS = 6
MAX_RESPONSE_BYTES = 65_536

_MATRIX_DISCOVERY_PATH = "/.well-known/matrix/client"
_RETRY_AFTER = re.compile(rb'"retry_after(_ms)?" *: *([0-9]{1,9}(?:\.[0-9]{1,9})?)')
# A response's own text is never shown, because it may quote the channel's secret.
_STATUS_HINTS = {
    400: "check the chat, room or key in the URL",
    401: "check the token or password",
    403: "check the token or password, and that it may post there",
    404: "check the token, and that the chat, room or webhook exists",
    410: "the chat or webhook no longer exists",
    429: "too many messages were sent",
}

_current_exchange: ContextVar["Exchange"] = ContextVar("exchange")


class _FailedRequestError(Exception):
    """Ends the plugin's work. It would otherwise wait and retry, register a user or create a room."""

    def __init__(self, result: PostResult) -> None:
        self.result = result


class Exchange:
    """The requests of one attempt.

    `fields` are added to the JSON of the request that carries the message, and `query` to each URL.
    """

    def __init__(self, client: Client, fields: dict[str, Any] | None, query: dict[str, str] | None) -> None:
        self._client = client
        self._fields = fields
        self._query = query or {}
        self._count = 0

    async def run(self, send: Callable[[], bool]) -> PostResult:
        """Calls a plugin's `send`. The client's timeout applies to all of its requests together."""
        token = _current_exchange.set(self)
        try:
            async with asyncio.timeout(self._client.timeout_seconds):
                is_sent = await greenlet_spawn(send)
        except TimeoutError:
            return self._client.timeout_result()
        except _FailedRequestError as error:
            return error.result
        except Exception as error:
            # A malformed response can cause any error in a plugin, and its message may quote a secret.
            return PostResult(None, f"its response was not understood ({type(error).__name__})")
        finally:
            _current_exchange.reset(token)
        if is_sent:
            return PostResult(200, "it accepted the message")
        return PostResult(None, "it did not accept the message; check the token, and that it may post there")

    def request(self, method: str, url: str, **arguments: Any) -> requests.Response:
        self._count += 1
        if self._count > MAX_REQUESTS:
            raise _FailedRequestError(PostResult(None, "it needed too many requests"))
        target, headers, body = self._encode(method, url, arguments)
        result = await_(self._client.request(method, target, headers, body, MAX_RESPONSE_BYTES))
        response = requests.Response()
        if result.status and result.is_success:
            response.status_code, response.raw = result.status, BytesIO(result.body)
        elif result.status and result.status < 500 and target.path == _MATRIX_DISCOVERY_PATH:
            # After a 404, Apprise uses the host in the channel's URL as the server.
            response.status_code, response.raw = 404, BytesIO(b"{}")
        else:
            raise _FailedRequestError(_explained(result))
        return response

    def _encode(
        self, method: str, url: str, arguments: dict[str, Any]
    ) -> tuple[URL, dict[str, str], bytes | None]:
        """Returns the URL, headers and body for the arguments of a `requests` function."""
        headers, data = dict(arguments["headers"]), None if method == "GET" else arguments["data"]
        if credentials := arguments.get("auth"):
            headers["Authorization"] = f"Basic {b64encode(':'.join(credentials).encode()).decode()}"
        if isinstance(data, dict):
            headers["Content-Type"] = "application/x-www-form-urlencoded"
            data = urlencode({name: value for name, value in data.items() if value is not None})
        # Matrix sends its message with PUT, after requests that log in and join the room.
        elif self._fields and data and (method == "PUT" or "/_matrix/" not in url):
            data = json.dumps(json.loads(data) | self._fields)
        target = URL(url).with_query((arguments.get("params") or {}) | self._query)
        return target, headers, data.encode() if data else None


def _explained(result: PostResult) -> PostResult:
    """Adds a hint for the user, and the delay that Telegram, Discord and Matrix give in a response's body."""
    if match := _RETRY_AFTER.search(result.body):
        seconds = ceil(float(match[2]) / (1000 if match[1] else 1))
        result = result._replace(retry_after=max(result.retry_after, seconds))
    is_redirect = 300 <= (result.status or 0) < 400
    hint = "redirects are not followed" if is_redirect else _STATUS_HINTS.get(result.status or 0)
    return result._replace(summary=f"{result.summary}; {hint}" if hint else result.summary, body=b"")


class _Requests:
    """Replaces the `requests` module for a plugin. It has no other way to send, such as a session."""

    codes = requests.codes
    RequestException = requests.RequestException
    TooManyRedirects = requests.TooManyRedirects

    def request(self, method: str, url: str, **arguments: Any) -> requests.Response:
        return _current_exchange.get().request(method.upper(), url, **arguments)

    get = partialmethod(request, "GET")
    post = partialmethod(request, "POST")
    put = partialmethod(request, "PUT")


def route_requests(*plugin_classes: type[NotifyBase]) -> None:
    # Apprise logs URLs, tokens and topics at every level.
    logging.getLogger("apprise").disabled = True
    for plugin_class in plugin_classes:
        vars(sys.modules[plugin_class.__module__])["requests"] = _Requests()
        # `throttle` sleeps, which would block the event loop. The delivery queue handles rate limits.
        plugin_class.throttle = lambda *_, **__: None  # type: ignore[method-assign]
