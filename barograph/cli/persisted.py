"""`barograph persisted`."""

from pathlib import Path
from typing import Annotated

import typer

from barograph.cli.running import command_group, with_data
from barograph.cli.tables import print_table
from core.clock import rfc3339
from core.errors import BadInputError

app = command_group("Register the operations that partners may run.")

ClientOption = Annotated[
    str, typer.Option(metavar="NAME", help="The partner's name, as given to `client add`.")
]


@app.command("add")
def add_operations(
    manifest: Annotated[
        Path, typer.Argument(metavar="MANIFEST", help="A JSON manifest in Apollo's or Relay's format.")
    ],
    client: ClientOption,
) -> None:
    """Register a manifest's operations, in addition to those that the partner already has."""
    from barograph.manifests import register

    new, total = with_data(lambda connections: register(connections, client, manifest))
    print(f"Registered for {client}: {new:,} new, {total - new:,} already there.")


@app.command("list")
def list_operations(
    client: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this partner's operations.")
    ] = None,
) -> None:
    """List the registered operations."""
    from barograph.manifests import listed

    operations = with_data(lambda connections: connections.database.read(listed, client))
    rows = [
        (operation.partner, operation.id, rfc3339(operation.added_at), operation.name)
        for operation in operations
    ]
    print_table([("client", "id", "added", "operation"), *rows])


@app.command("revoke")
def revoke_operations(
    client: ClientOption,
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]...", help="Operation ids, as `list` shows them.")
    ] = None,
    revoke_all: Annotated[
        bool, typer.Option("--all", help="Revoke all of this partner's operations.")
    ] = False,
) -> None:
    """Revoke some or all of a partner's registered operations."""
    from barograph import manifests

    if bool(ids) == revoke_all:
        raise BadInputError("give either the ids of the operations to revoke, or --all")
    count = with_data(lambda connections: connections.database.write(manifests.revoke, client, ids or None))
    print(f"Revoked for {client}: {count:,}.")
