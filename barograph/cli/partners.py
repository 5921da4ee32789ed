"""The `barograph client` and `barograph persisted` commands, which manage partners.

A partner is an API client that authenticates with OAuth client credentials, and may run only the GraphQL
operations that are registered for it.
"""

import json
from pathlib import Path
from typing import Annotated

import typer

from barograph.cli.common import command_group, print_table, with_connections
from core.clock import now, rfc3339
from core.errors import BadInputError

client_app = command_group("Manage partners and their credentials.")
persisted_app = command_group("Register the operations that partners may run.")

PartnerName = Annotated[
    str, typer.Argument(metavar="NAME", help="The partner's name, which is its client id.")
]
ClientOption = Annotated[
    str, typer.Option(metavar="NAME", help="The partner's name, as given to `client add`.")
]


@client_app.command("add")
def add_partner(name: PartnerName) -> None:
    """Add a partner and print its credentials. They are not shown again."""
    from stores.access import partners

    secret = with_connections(lambda connections: connections.database.write(partners.add, name, now()))
    print(json.dumps({"client_id": name, "client_secret": secret}))


@client_app.command("list")
def list_partners() -> None:
    """List the partners, one per line, in tab-separated columns."""
    from stores.access import partners

    all_partners = with_connections(lambda connections: connections.database.read(partners.list_all))
    print("name", "state", "added", sep="\t")
    for partner in all_partners:
        print(partner.name, "revoked" if partner.revoked else "active", rfc3339(partner.added_at), sep="\t")


@client_app.command("revoke")
def revoke_partner(name: PartnerName) -> None:
    """Revoke a partner's secret and tokens. Its registered operations are kept."""
    from stores.access import partners

    with_connections(lambda connections: connections.database.write(partners.revoke, name, now()))


@persisted_app.command("add")
def add_operations(
    manifest: Annotated[
        Path, typer.Argument(metavar="MANIFEST", help="A JSON manifest in Apollo's or Relay's format.")
    ],
    client: ClientOption,
) -> None:
    """Register a manifest's operations. They are added to those that the partner already has."""
    from barograph.admin.manifests import register

    new_count, total = with_connections(lambda connections: register(connections, client, manifest))
    print(f"Registered for {client}: {new_count:,} new, {total - new_count:,} already there.")


@persisted_app.command("list")
def list_operations(
    client: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this partner's operations.")
    ] = None,
) -> None:
    """List the registered operations."""
    from barograph.admin.manifests import list_registered

    operations = with_connections(lambda connections: connections.database.read(list_registered, client))
    rows = [
        (operation.partner, operation.id, rfc3339(operation.added_at), operation.name)
        for operation in operations
    ]
    print_table([("client", "id", "added", "operation"), *rows])


@persisted_app.command("revoke")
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
    from barograph.admin import manifests

    if bool(ids) == revoke_all:
        raise BadInputError("give either the ids of the operations to revoke, or --all")
    count = with_connections(
        lambda connections: connections.database.write(manifests.revoke, client, ids or None)
    )
    print(f"Revoked for {client}: {count:,}.")
