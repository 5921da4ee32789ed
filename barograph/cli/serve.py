"""The commands `barograph serve` and `barograph gateway`, which start a server.

`serve` runs some or all of Barograph's roles: the gateway, ingest (the endpoints that receive readings),
subgraphs and background workers. `gateway` runs only the Federation gateway, without a database, in front of
any supergraph.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from barograph.cli.common import settings_and_logging
from core.errors import BadInputError

if TYPE_CHECKING:
    from barograph.serving.process import Process

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on. 0 picks a free one.")]
Workers = Annotated[int, typer.Option(min=1, max=256, help="How many processes serve requests.")]


def serve(
    host: Host = "127.0.0.1",
    port: Port = 4000,
    grpc_port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Also accept readings by gRPC on this port.")
    ] = None,
    workers: Workers = 1,
    role: Annotated[
        list[str] | None,
        typer.Option(help="gateway, ingest, subgraph[:NAME] or worker[:NAME]. Repeatable. All by default."),
    ] = None,
    demo: Annotated[bool, typer.Option("--demo", help="Add simulated stations and storms.")] = False,
    live: Annotated[
        bool,
        typer.Option("--live", help="Fetch real weather from free providers, for any place asked about."),
    ] = False,
) -> None:
    """Run Barograph: every role, or only those given with --role."""
    from dataclasses import replace

    from barograph.admin.installation import open_installation
    from barograph.serving import server
    from barograph.wiring.assembly import add_roles, import_roles
    from barograph.wiring.roles import parse_roles

    settings = settings_and_logging(live=True) if live else settings_and_logging()
    if demo and settings.live:
        raise BadInputError("the demo's simulated storms would mix with real weather; use --demo or --live")
    roles = parse_roles(role or ())
    address = server.free_address(host, port)
    if grpc_port and not roles.ingest:
        raise BadInputError("gRPC is an ingest endpoint; add --role ingest, or leave out --grpc-port")
    if grpc_port == address.port:
        raise BadInputError(f"HTTP already uses port {grpc_port}; give --grpc-port another port")
    grpc_address = str(server.free_address(host, grpc_port, "--grpc-port")) if grpc_port else None
    if demo and not roles.ingest:
        raise BadInputError("the demo's stations need the ingest endpoint; add --role ingest")
    if demo:
        from barograph.demo.safety import isolated_settings

        settings = isolated_settings(settings)
    if settings.live and "crawlers" in roles.workers:
        from ingest.crawlers.notice import provider_notice

        typer.echo(provider_notice(settings), err=True)
    # This lowers the connection limits to fit the process's limit on open files.
    settings, client_limits = server.fit_to_descriptors(settings, with_grpc=bool(grpc_port))

    async def assemble(process: "Process", is_first: bool) -> None:
        # If `--workers` forks several processes, only the first one runs the background workers.
        own_roles = roles if is_first else replace(roles, workers=())
        installation = open_installation(settings, while_seeding=lambda: import_roles(own_roles))
        connections = await process.resources.enter_async_context(installation)
        await add_roles(process, connections, own_roles, grpc_address)
        if demo:
            from barograph.demo.startup import add_demo

            await add_demo(process, connections, address, is_first)

    server.run(address, workers, assemble, client_limits, settings.drain_delay)


def gateway(
    supergraph: Annotated[
        Path,
        typer.Option(
            exists=True, dir_okay=False, help="The supergraph file. It is reloaded when it changes."
        ),
    ],
    host: Host = "127.0.0.1",
    port: Port = 4000,
    workers: Workers = 1,
) -> None:
    """Run the gateway alone, over any Federation v2 supergraph."""
    from barograph.serving import server
    from barograph.wiring.gateway import add_gateway
    from barograph.wiring.rate_limits import rate_limits

    # A standalone gateway has no rate limits unless they are set explicitly.
    settings, client_limits = server.fit_to_descriptors(settings_and_logging().unlimited_unless_set())

    async def assemble(process: "Process", is_first: bool) -> None:
        # `built_in` is empty, because none of Barograph's own subgraphs are used.
        add_gateway(process, settings, supergraph, rate_limits(process, settings), built_in={})

    server.run(server.free_address(host, port), workers, assemble, client_limits, settings.drain_delay)
