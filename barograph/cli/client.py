"""`barograph client`."""

import json
from typing import Annotated

import typer

from barograph.cli.running import command_group, with_data
from core.clock import now, rfc3339

app = command_group("Manage partners and their credentials.")

PartnerName = Annotated[
    str, typer.Argument(metavar="NAME", help="The partner's name, which is its client id.")
]


@app.command("add")
def add_partner(name: PartnerName) -> None:
    """Add a partner and print its credentials. They are not shown again."""
    from stores import partners

    secret = with_data(lambda connections: connections.database.write(partners.add, name, now()))
    print(json.dumps({"client_id": name, "client_secret": secret}))


@app.command("list")
def list_partners() -> None:
    """List the partners, one per line, in tab-separated columns."""
    from stores import partners

    all_partners = with_data(lambda connections: connections.database.read(partners.every))
    print("name", "state", "added", sep="\t")
    for partner in all_partners:
        print(partner.name, "revoked" if partner.revoked else "active", rfc3339(partner.added_at), sep="\t")


@app.command("revoke")
def revoke_partner(name: PartnerName) -> None:
    """Revoke a partner's secret and tokens. Its registered operations are kept."""
    from stores import partners

    with_data(lambda connections: connections.database.write(partners.revoke, name, now()))
