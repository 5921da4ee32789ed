"""Adds the chosen roles to a server process.

The roles are the GraphQL gateway (with the REST API and the console, which is the web interface), ingest (the
endpoints that receive stations' readings), subgraphs, and background workers. Each is imported inside the
function that adds it, so a process loads only the libraries that it needs.
"""

import logging
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from barograph.observability.health import CachedHealth
from barograph.observability.health_metrics import HealthGauges, register_worker_gauge
from barograph.serving.metrics import process_metrics
from barograph.serving.process import Process
from barograph.serving.readiness import Check
from barograph.wiring.graph import SUBGRAPHS, SUPERGRAPH_FILE, subgraph_path
from barograph.wiring.rate_limits import rate_limits
from barograph.wiring.readiness_checks import data_checks, partitions_check, server_checks
from barograph.wiring.roles import Roles
from core.clock import SECOND
from core.connections import Connections
from core.errors import UnavailableError
from core.rates.limiter import RateLimits
from core.runtime.tasks import keep_running, with_timeout
from core.security.secrets import internal_secret
from core.settings.providers import MAX_FETCH_WAIT
from workers import WORKERS

if TYPE_CHECKING:
    from subgraphs.hosting.local import LocalSubgraph

TOPIC_CREATION_TIMEOUT_SECONDS = 10
# Subgraphs that need a longer timeout, in seconds. Reading five years of hourly history takes seconds, and a
# timeout would open the circuit breaker for every caller.
LONGER_SUBGRAPH_TIMEOUTS = {"history": 20}
# `testChannel` waits up to 10 seconds for the channel's service.
LONGER_MUTATION_TIMEOUTS = {"alert": 12}

logger = logging.getLogger(__name__)


async def add_roles(
    process: Process, connections: Connections, roles: Roles, grpc_address: str | None = None
) -> None:
    # The installation's health, which the readiness checks and the metrics share.
    health = CachedHealth(connections)
    process.resources.push_async_callback(health.close)
    process.readiness.checks += server_checks(connections, roles)
    process.readiness.checks += data_checks(health, roles, process.resources)
    # `shared_sources` holds the callbacks for metrics that are the same in every process.
    process_metrics(process).shared_sources.append(HealthGauges(health).read)
    if roles.gateway or roles.ingest:
        rates = rate_limits(process, connections.settings)
        if roles.gateway:
            _add_gateway(process, connections, rates)
        if roles.ingest:
            await _add_ingest(process, connections, rates, grpc_address)
    for name in roles.subgraphs:
        _add_subgraph(process, connections, name)
    if roles.workers:
        _add_workers(process, connections, roles)


def import_roles(roles: Roles) -> None:
    """Imports the largest modules of the roles ahead of `add_roles`, which would otherwise take seconds."""
    subgraphs = SUBGRAPHS if roles.gateway else roles.subgraphs
    modules = [
        *(("barograph.wiring.gateway", "barograph.rest") if roles.gateway else ()),
        *(("ingest.intake",) if roles.ingest else ()),
        *(f"subgraphs.{name}.schema" for name in subgraphs),
        *(WORKERS[name] for name in roles.workers),
    ]
    for module in modules:
        import_module(module)


def _add_gateway(process: Process, connections: Connections, rates: RateLimits) -> None:
    """Adds the gateway, with the sign-in routes, the REST API and the console."""
    from barograph.console.routes import add_console
    from barograph.console.stored_weather import add_stored_weather
    from barograph.rest import add_rest
    from barograph.rest.email_links import add_email_links
    from barograph.wiring.gateway import add_auth_routes, add_gateway
    from barograph.wiring.subscriptions import SUBSCRIPTION_CATALOG
    from barograph.wiring.traffic import add_traffic
    from core.security.subgraph_tokens import TokenSigner
    from gateway.subgraphs.registry import BuiltInSubgraph

    settings = connections.settings
    get_token = TokenSigner(internal_secret(settings)).token
    # These two subgraphs may wait for a provider.
    waiting = ("alert", "location") if settings.live else ()
    timeouts = LONGER_SUBGRAPH_TIMEOUTS | dict.fromkeys(
        waiting, settings.subgraph_timeout + MAX_FETCH_WAIT / SECOND
    )
    built_in_subgraphs = {
        name: BuiltInSubgraph(
            partial(_local_subgraph, connections, name),
            get_token,
            timeouts.get(name, 0),
            LONGER_MUTATION_TIMEOUTS.get(name, 0),
        )
        for name in SUBGRAPHS
    }
    supergraph = settings.supergraph or SUPERGRAPH_FILE
    # This counts requests by operation name and by location, and sends the counts to the event log.
    traffic = add_traffic(process, connections.log)
    service = add_gateway(
        process, settings, supergraph, rates, built_in_subgraphs, connections, SUBSCRIPTION_CATALOG, traffic
    )
    add_auth_routes(process, connections, service)
    add_rest(process, service)
    add_email_links(process, connections, rates)
    add_console(process, settings)
    add_stored_weather(process, connections)
    process.web.state.log = connections.log


def _local_subgraph(connections: Connections, name: str) -> "LocalSubgraph":
    """Builds a subgraph that executes its queries in this process."""
    from subgraphs.hosting.local import LocalSubgraph

    # If Postgres stops responding, this makes database calls fail before the gateway's fetch times out.
    connections.enable_database_watchdog()
    loaders = import_module(f"subgraphs.{name}.loaders").loaders(connections)
    return LocalSubgraph(
        import_module(f"subgraphs.{name}.schema").schema, loaders, connections.settings.max_work
    )


def _add_subgraph(process: Process, connections: Connections, name: str) -> None:
    """Serves a subgraph over HTTP, for gateways in other processes."""
    from subgraphs.hosting.app import SubgraphApp

    app = SubgraphApp(_local_subgraph(connections, name), internal_secret(connections.settings))
    process.routes[subgraph_path(name)] = app
    process.stream_closers.append(app.close)


async def _add_ingest(
    process: Process, connections: Connections, rates: RateLimits, grpc_address: str | None
) -> None:
    from barograph.observability.ingest_metrics import IngestMetrics
    from core.weather.topics import READINGS
    from ingest import heartbeat
    from ingest.endpoints import consoles, telemetry
    from ingest.intake import Intake

    intake = Intake(connections, rates)
    process_metrics(process).registry.register(IngestMetrics(intake))
    # A station's key is retired when it is replaced or revoked, and must then leave this process's cache.
    process.start(keep_running("following retired keys", intake.keys.poll_retirements))
    process.start(
        keep_running("the ingest heartbeat", partial(heartbeat.write_heartbeat, connections.database))
    )
    process.routes[telemetry.PATH] = telemetry.TelemetryEndpoint(intake)
    # These endpoints accept the upload protocols of off-the-shelf weather stations, whose base units are also
    # called consoles.
    vendor_endpoints = consoles.ConsoleEndpoints(intake)
    process.prefix_routes[consoles.WUNDERGROUND_PREFIX] = vendor_endpoints.wunderground
    process.prefix_routes[consoles.ECOWITT_PREFIX] = vendor_endpoints.ecowitt
    try:
        await with_timeout(
            TOPIC_CREATION_TIMEOUT_SECONDS, "the event log", connections.log.prepare([READINGS])
        )
    except UnavailableError as error:
        logger.warning("readings will be rejected until this is fixed: %s", error)
    if grpc_address:
        from ingest.endpoints.grpc import GrpcEndpoint

        grpc_endpoint = GrpcEndpoint(intake)
        await grpc_endpoint.open(grpc_address)
        # A graceful shutdown calls each function in `drains` with the seconds that it has to finish its work.
        # In case that step is skipped, `close` is also registered as a cleanup, with 0 seconds to finish.
        process.drains.append(grpc_endpoint.close)
        process.resources.push_async_callback(grpc_endpoint.close, 0)


def _add_workers(process: Process, connections: Connections, roles: Roles) -> None:
    from workers.runtime.runner import Runner

    runner = Runner(connections.database, connections.log)
    tasks_by_worker = {name: import_module(WORKERS[name]).tasks(connections) for name in roles.workers}
    all_tasks = [task for worker_tasks in tasks_by_worker.values() for task in worker_tasks]
    process.start(runner.run(all_tasks))
    process.drains.append(runner.drain)
    serves_requests = roles.gateway or roles.ingest or bool(roles.subgraphs)
    # A failing worker makes the process unavailable only if the process has no role that serves requests.
    for name, worker_tasks in tasks_by_worker.items():
        process.readiness.checks.append(
            Check(f"worker:{name}", partial(runner.check, worker_tasks), required=not serves_requests)
        )
    if serves_requests:
        # The process is not ready until its consumers have their Kafka partitions, or that wait times out.
        lacks_partitions = partial(runner.lacks_partitions, all_tasks)
        process.readiness.checks.append(partitions_check(connections.settings, lacks_partitions))
    register_worker_gauge(process_metrics(process).registry, roles.workers)
