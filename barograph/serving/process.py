"""`Process`, the root ASGI app of a server process.

Each component that the process runs (the gateway, ingest endpoints, subgraphs or background workers)
registers its routes, background tasks, readiness checks and shutdown steps on it.
"""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AsyncExitStack
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from fastapi import FastAPI

from barograph.serving.middleware import log_requests, serve_with_request_id
from barograph.serving.readiness import Readiness
from barograph.serving.web import web_app
from core.http.asgi import App, Receive, Scope, Send
from core.rates.counters import CounterStore
from core.runtime.tasks import stop

if TYPE_CHECKING:
    from opentelemetry.trace import Tracer


class Process:
    def __init__(self, resources: AsyncExitStack, shared_rate_counters: CounterStore | None = None) -> None:
        self.shared_rate_counters = shared_rate_counters
        """Rate-limit counters that are shared with the other server processes on this port, if any."""
        self.resources = resources
        """The resources to close after the last request has finished."""
        self.routes: dict[str, App] = {}
        """Plain ASGI apps for the performance-critical routes, by exact path. FastAPI serves the rest."""
        self.fast_routes: dict[str, App] = {}
        """Variants of `routes` that assign the request id themselves, saving 2 µs per cached response."""
        self.websocket_routes: dict[str, App] = {}
        """The WebSocket routes, by exact path."""
        self.prefix_routes: dict[str, App] = {}
        """The routes that match by path prefix."""
        self.wrapped_web: App | None = None
        """Middleware that wraps the FastAPI app `web`. If set, it is called instead of `web`."""
        self.drains: list[Callable[[float], Awaitable[None]]] = []
        """Functions that each stop a service, such as gRPC, gracefully within the given number of seconds."""
        self.stream_closers: list[Callable[[], None]] = []
        """Functions that end open streams at shutdown, because the server would otherwise wait for them."""
        # Functions that are called once the server is listening on its port.
        self.on_listening: list[Callable[[], None]] = []
        self.readiness = Readiness()
        self.tracer: Tracer | None = None
        self._middleware: list[Callable[[App], App]] = []
        self._add_middleware()

    @cached_property
    def web(self) -> FastAPI:
        return web_app(self.readiness, has_graphql="/graphql" in self.routes)

    def start(self, coroutine: Coroutine[Any, Any, object]) -> None:
        """Runs a background task until the process shuts down."""
        self.resources.push_async_callback(stop, asyncio.create_task(coroutine))

    def __call__(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        path = scope["path"]
        if scope["type"] != "http":
            app = self.websocket_routes.get(path)
        elif path in self.fast_routes and not self._middleware:
            return self.fast_routes[path](scope, receive, send)
        elif not (app := self.routes.get(path)) and (prefix := self._matching_prefix(path)):
            app = self.prefix_routes[prefix]
        app = app or self.wrapped_web or self.web
        for wrap in self._middleware:
            app = wrap(app)
        return serve_with_request_id(app, scope, receive, send)

    def _matching_prefix(self, path: str) -> str | None:
        return next((prefix for prefix in self.prefix_routes if path.startswith(prefix)), None)

    def _route_pattern(self, scope: Scope) -> str:
        """The route pattern of a request that has been served. It never contains text from the caller."""
        path: str = scope["path"]
        if path in self.routes:
            return path
        if prefix := self._matching_prefix(path):
            return f"{prefix}*"
        return getattr(scope.get("route"), "path", "(unknown)")

    def _add_middleware(self) -> None:
        if logging.getLogger().isEnabledFor(logging.DEBUG):
            self._middleware.append(partial(log_requests, self._route_pattern))
        if os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT"):
            from barograph.serving.tracing import start_tracing, traced

            self.tracer = start_tracing(self.resources)
            self._middleware.append(partial(traced, self.tracer, self._route_pattern))
