"""Adds the GraphQL gateway to a process, with its cache, authentication and persisted queries.

It also adds a readiness check for each remote subgraph. This module imports no weather code, so `barograph
gateway` can use it to serve any supergraph without a database. A partner is an API client that may run only
the operations registered for it.
"""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from yarl import URL

from barograph.observability.gateway_metrics import RequestMetrics
from barograph.serving.metrics import process_metrics
from barograph.serving.process import Process
from barograph.serving.readiness import Check, Readiness
from core.http.asgi import Scope, header
from core.http.graphql import Caller
from core.rates.limiter import RateLimits
from core.runtime.tasks import keep_running
from core.settings import Settings
from gateway.admission import Admission, AuthFunctions
from gateway.auth import Authenticator, browser, session_token
from gateway.auth.cookies import reject_cross_site
from gateway.auth.issuer import Issuer
from gateway.auth.own_tokens import OwnTokens
from gateway.auth.token_route import TokenRoute
from gateway.cache.responses import GatewayCache
from gateway.limits import Limits
from gateway.observability.metrics import GatewayMetrics
from gateway.observability.traffic import TrafficCounter
from gateway.persisted import DocumentResolver
from gateway.persisted.documents import RegisteredOperations
from gateway.service import GatewayService
from gateway.subgraphs.protocol import Subgraph
from gateway.subgraphs.registry import BuiltInSubgraph, SubgraphRegistry
from gateway.subscriptions.plan import FieldTraits, SubscriptionCatalog
from gateway.supergraph.reloader import LiveSupergraph
from gateway.transports.app import GraphQLApp
from gateway.transports.cors import with_cors

if TYPE_CHECKING:
    from core.connections import Connections
    from gateway.observability.tracing import GatewayTracer

OPERATIONS_REFRESH_SECONDS = 1.0


def add_gateway(
    process: Process,
    settings: Settings,
    supergraph: Path,
    rates: RateLimits,
    built_in: Mapping[str, BuiltInSubgraph],
    connections: "Connections | None" = None,
    catalog: SubscriptionCatalog | None = None,
    traffic: TrafficCounter | None = None,
) -> GatewayService:
    """Serves `/graphql`, and returns the service that executes operations.

    `built_in` has the subgraphs that ship with Barograph, `catalog` describes their subscription fields, and
    `traffic` counts requests for the usage statistics. With the standalone `barograph gateway`, `built_in` is
    empty and `connections` is None.
    """
    subgraph_registry, limits = SubgraphRegistry(settings, built_in), Limits.from_settings(settings)
    process.resources.push_async_callback(subgraph_registry.close)
    cache = _build_cache(process, settings, connections)
    metrics = GatewayMetrics()
    tracer = _build_tracer(process)

    def wrap_subgraphs(subgraphs: Mapping[str, Subgraph]) -> dict[str, Subgraph]:
        """Wraps each subgraph client with tracing, then metrics, and outermost the cache."""
        measured = metrics.wrap(tracer.wrap(subgraphs) if tracer else subgraphs)
        return cache.wrap(measured) if cache else measured

    live_supergraph = LiveSupergraph(supergraph, subgraph_registry, limits, wrap_subgraphs)
    process.start(live_supergraph.watch())
    add_subgraph_checks(process.readiness, lambda: subgraph_registry.urls, built_in)
    # `Admission` authenticates and rate-limits each caller.
    admission = Admission(
        rates, _build_auth_functions(process, settings, connections), settings.forward_headers
    )
    catalog = catalog or SubscriptionCatalog()
    # In a `latest_only` subscription, each event replaces the previous one.
    configured_fields = {name: FieldTraits(latest_only=True) for name in settings.latest_only_fields}
    catalog = replace(catalog, fields={**configured_fields, **catalog.fields})
    persisted_documents = build_persisted_documents(process, settings, connections)
    execute_traced = tracer.execute if tracer else None
    service = GatewayService(
        lambda: live_supergraph.engine,
        admission,
        persisted_documents,
        settings,
        catalog,
        traffic,
        cache,
        metrics,
        execute_traced,
    )
    app = GraphQLApp(
        service,
        max_body_bytes=limits.body_bytes,
        idle_seconds=settings.idle_timeout,
        max_age=settings.persisted_max_age,
        forwarded=settings.forward_headers,
        check_origin=partial(_guard_forwarded_cookies, settings),
    )
    process.websocket_routes["/graphql"] = app
    process.routes["/graphql"] = with_cors(app, settings.cors_origins)
    # A process without middleware serves `/graphql` through this slightly faster variant of the route above.
    process.fast_routes["/graphql"] = with_cors(app.serve_http, settings.cors_origins)
    # `process.web` is the FastAPI app that serves the paths without a route of their own.
    process.wrapped_web = with_cors(process.web, settings.cors_origins)
    process.stream_closers.append(app.close)
    process_metrics(process).registry.register(RequestMetrics(metrics, cache))
    return service


def _build_cache(
    process: Process, settings: Settings, connections: "Connections | None"
) -> GatewayCache | None:
    """Builds the response cache, or returns None if it is disabled.

    Without a database nothing invalidates its entries, so it must then be enabled explicitly.
    """
    if settings.response_cache == "off" or not (connections or "response_cache" in settings.model_fields_set):
        return None
    cache = GatewayCache(settings.response_cache_bytes, receives_changes=connections is not None)
    if connections:
        from gateway.cache.invalidation import follow_changes

        process.start(
            keep_running("following changes", partial(follow_changes, cache.store, connections.log))
        )
    return cache


def _build_tracer(process: Process) -> "GatewayTracer | None":
    if process.tracer is None:
        return None
    from gateway.observability.tracing import GatewayTracer

    return GatewayTracer(process.tracer)


def _guard_forwarded_cookies(settings: Settings, scope: Scope) -> None:
    """Rejects a cross-site WebSocket whose cookies would be forwarded to the subgraphs.

    CORS does not apply to WebSockets, and a subgraph cannot see which site opened one.
    """
    if "cookie" in settings.forward_headers and header(scope, b"cookie"):
        reject_cross_site(scope, settings)


def _build_auth_functions(
    process: Process, settings: Settings, connections: "Connections | None"
) -> AuthFunctions | None:
    """Returns the functions that identify a caller, or None if no kind of token can be verified."""
    authenticator = build_authenticator(process, settings, connections)
    if not authenticator.verifies_tokens:
        return None
    return AuthFunctions(authenticator.identify, partial(session_token, settings=settings))


def build_authenticator(
    process: Process, settings: Settings, connections: "Connections | None"
) -> Authenticator:
    """Builds the verifier of Barograph's own tokens and of those from an external OIDC issuer.

    Without a database, it accepts only the external issuer's tokens.
    """
    own_tokens = issuer = None
    if connections:
        from barograph.admin.tokens import load_keyring

        own_tokens = OwnTokens(partial(load_keyring, connections), settings.oidc_operators)
        process.start(own_tokens.keep_refreshing())
    if settings.oidc_issuer:
        issuer = Issuer(settings.oidc_issuer, settings)
        process.start(issuer.keep_refreshing())
    return Authenticator(own_tokens, issuer)


def add_auth_routes(process: Process, connections: "Connections", service: GatewayService) -> None:
    """Adds the OAuth token route for partners, and the browser's sign-in and sign-out routes."""
    from barograph.admin.tokens import load_keyring

    settings = connections.settings
    own_tokens = OwnTokens(partial(load_keyring, connections))
    process.routes["/oauth/token"] = TokenRoute(own_tokens, service, settings.partner_token_seconds)
    process.routes["/auth/logout"] = browser.route("POST", partial(browser.logout, settings))
    login = callback = browser.route("GET", browser.sign_in_not_configured)
    if settings.oidc_issuer and settings.oidc_client_id:
        from gateway.auth.sign_in import CodeFlow, SignIn

        issuer, redirect_uri = Issuer(settings.oidc_issuer, settings), f"{settings.public_url}/auth/callback"
        flow = CodeFlow(issuer, settings.oidc_client_id, redirect_uri, settings)
        process.start(flow.keep_refreshing())
        sign_in = SignIn(flow, own_tokens, service, settings)
        login, callback = browser.route("GET", sign_in.login), browser.route("GET", sign_in.callback)
    process.routes["/auth/login"] = login
    process.routes["/auth/callback"] = callback


def build_persisted_documents(
    process: Process, settings: Settings, connections: "Connections | None"
) -> DocumentResolver:
    """Builds the store of persisted queries. With a database, it also polls for partners' operations."""
    if connections is None:
        return DocumentResolver(settings)
    from stores.access import persisted

    read = connections.database.read
    registered = RegisteredOperations(
        lambda: read(persisted.revisions), lambda partner: read(persisted.texts_of, partner)
    )
    process.start(keep_running("following partners' operations", partial(_refresh_operations, registered)))
    return DocumentResolver(settings, registered)


async def _refresh_operations(registered: RegisteredOperations) -> None:
    """Refreshes once and then pauses. `keep_running` calls it in a loop."""
    await registered.refresh()
    await asyncio.sleep(OPERATIONS_REFRESH_SECONDS)


def add_subgraph_checks(
    readiness: Readiness, urls: Callable[[], Mapping[str, str]], built_in: Mapping[str, BuiltInSubgraph]
) -> None:
    """Adds a readiness check for each subgraph that runs in another process.

    The checks are optional: a failing one does not make this process unready.
    """

    def checks() -> Iterator[Check]:
        for name, url in urls().items():
            check = (
                partial(_query_built_in_subgraph, url, built_in[name])
                if name in built_in
                else partial(_connect_to_subgraph, url)
            )
            yield Check(f"subgraph:{name}", check)

    readiness.dynamic_checks.append(checks)


async def _query_built_in_subgraph(url: str, subgraph: BuiltInSubgraph) -> None:
    """Sends a real query, which also detects a frozen process or one with a different internal secret."""
    from gateway.subgraphs.remote import RemoteSubgraph

    remote = RemoteSubgraph(url, subgraph.token)
    try:
        await remote.fetch("{ __typename }", {}, Caller(), mutation=False)
    finally:
        await remote.close()


async def _connect_to_subgraph(url: str) -> None:
    """Opens a TCP connection to a third-party subgraph.

    It sends no query, because the subgraph may need a caller's headers or charge for queries.
    """
    parsed = URL(url)
    _, writer = await asyncio.open_connection(parsed.host, parsed.port)
    writer.close()
