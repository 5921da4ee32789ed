"""Adds the gateway to a process. Nothing here knows of weather, so it serves anyone's supergraph."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from barograph.metrics.requests import RequestMetrics
from barograph.serving.metrics import metrics_of
from barograph.serving.process import Process
from barograph.wiring.auth import authenticator
from barograph.wiring.persisted import documents
from barograph.wiring.subgraph_checks import check_subgraphs
from core.asgi import Scope, header
from core.rates.limits import RateLimits
from core.settings import Settings
from core.tasks import keep_running
from gateway.admission import Admission, Credentials
from gateway.auth import session_token
from gateway.auth.cookies import refuse_other_sites
from gateway.cache import Cache
from gateway.counting import Traffic
from gateway.directory import Directory, OwnSubgraph
from gateway.limits import Limits
from gateway.measuring import Measures
from gateway.reloading import LiveSupergraph
from gateway.service import Service
from gateway.subgraph import Subgraph
from gateway.subscriptions.source import Catalog, Traits
from gateway.transports.app import GraphQLApp
from gateway.transports.cors import with_cors

if TYPE_CHECKING:
    from core.connections import Connections
    from gateway.tracing import GatewayTraces


def add_gateway(
    process: Process,
    settings: Settings,
    supergraph: Path,
    rates: RateLimits,
    own: Mapping[str, OwnSubgraph],
    connections: "Connections | None" = None,
    catalog: Catalog | None = None,
    traffic: Traffic | None = None,
) -> Service:
    """Serves `/graphql`, and returns the service that executes operations.

    `own` holds Barograph's built-in subgraphs. It is empty, and `connections` is None, for `barograph
    gateway`.
    """
    directory, limits = Directory(settings, own), Limits.of(settings)
    process.resources.push_async_callback(directory.close)
    cache, measures, traces = _build_cache(process, settings, connections), Measures(), _build_traces(process)

    def wrap_subgraphs(subgraphs: Mapping[str, Subgraph]) -> dict[str, Subgraph]:
        """Wraps each subgraph client with tracing, then metrics, and outermost the cache."""
        measured = measures.around(traces.around(subgraphs) if traces else subgraphs)
        return cache.around(measured) if cache else measured

    live = LiveSupergraph(supergraph, directory, limits, wrap_subgraphs)
    process.start(live.follow())
    check_subgraphs(process.readiness, lambda: directory.urls, own)
    admission = Admission(rates, _build_credentials(process, settings, connections), settings.forward_headers)
    catalog = catalog or Catalog()
    configured_fields = {name: Traits(latest_only=True) for name in settings.latest_only_fields}
    catalog = replace(catalog, fields={**configured_fields, **catalog.fields})
    persisted_documents = documents(process, settings, connections)
    traced = traces.execute if traces else None
    service = Service(
        lambda: live.engine,
        admission,
        persisted_documents,
        settings,
        catalog,
        traffic,
        cache,
        measures,
        traced,
    )
    app = GraphQLApp(
        service,
        max_body_bytes=limits.body_bytes,
        idle_seconds=settings.idle_timeout,
        max_age=settings.persisted_max_age,
        forwarded=settings.forward_headers,
        check_origin=partial(_guard_forwarded_cookies, settings),
    )
    process.sockets["/graphql"] = app
    process.routes["/graphql"] = with_cors(app, settings.cors_origins)
    process.shortcuts["/graphql"] = with_cors(app.serve_http, settings.cors_origins)
    process.around_web = with_cors(process.web, settings.cors_origins)
    process.stream_closers.append(app.close)
    metrics_of(process).registry.register(RequestMetrics(measures, cache))
    return service


def _build_cache(process: Process, settings: Settings, connections: "Connections | None") -> Cache | None:
    """Builds the response cache, or returns None if it is disabled.

    Without a database nothing invalidates its entries, so it is then off unless the settings enable it
    explicitly.
    """
    if settings.response_cache == "off" or not (connections or "response_cache" in settings.model_fields_set):
        return None
    cache = Cache(settings.response_cache_bytes, hears_changes=connections is not None)
    if connections:
        from barograph.wiring.changes import follow

        process.start(keep_running("following changes", partial(follow, cache.store, connections)))
    return cache


def _build_traces(process: Process) -> "GatewayTraces | None":
    if process.tracer is None:
        return None
    from gateway.tracing import GatewayTraces

    return GatewayTraces(process.tracer)


def _guard_forwarded_cookies(settings: Settings, scope: Scope) -> None:
    """Rejects a cross-site WebSocket whose cookies would be forwarded to the subgraphs.

    CORS does not apply to WebSockets, and a subgraph cannot see which site opened one.
    """
    if "cookie" in settings.forward_headers and header(scope, b"cookie"):
        refuse_other_sites(scope, settings)


def _build_credentials(
    process: Process, settings: Settings, connections: "Connections | None"
) -> Credentials | None:
    tokens = authenticator(process, settings, connections)
    if not tokens.verifies_tokens:
        return None
    return Credentials(tokens.identify, partial(session_token, settings=settings))
