"""The commands `barograph token` and `barograph keys`, which issue access tokens and manage signing keys."""

from typing import Annotated

import typer

from barograph.cli.common import command_group, with_connections
from core.clock import now, rfc3339

keys_app = command_group("Manage the keys that sign access tokens.")


def token(
    sub: Annotated[str, typer.Option(metavar="NAME", help="The user's id will be user:NAME.")],
    scope: Annotated[
        list[str] | None,
        typer.Option(help="A scope to grant; `admin` makes the user an administrator. Repeatable."),
    ] = None,
    ttl: Annotated[int, typer.Option(min=1, metavar="SECONDS", help="How long the token is valid.")] = 3600,
) -> None:
    """Print an access token."""
    from barograph.admin.tokens import issue

    scopes = " ".join(scope or []).replace(",", " ").split()
    print(with_connections(lambda connections: issue(connections, sub, scopes, ttl)))


@keys_app.command()
def rotate(
    revoke_old: Annotated[
        bool, typer.Option("--revoke-old", help="Also revoke every token and session issued so far.")
    ] = False,
) -> None:
    """Switch to a new signing key, and print its id. Older tokens stay valid until they expire."""
    from stores.access.signing_keys import rotate

    print(
        with_connections(lambda connections: connections.database.write(rotate, now(), revoke_old=revoke_old))
    )


@keys_app.command("list")
def list_keys() -> None:
    """List the signing keys, one per line, in tab-separated columns."""
    from stores.access import signing_keys

    all_keys = with_connections(lambda connections: connections.database.read(signing_keys.list_all))
    print("id", "made", "state", sep="\t")
    for key in all_keys:
        state = "signing" if key.retired_at is None else f"retired {rfc3339(key.retired_at)}"
        print(key.id, rfc3339(key.made_at), state, sep="\t")
