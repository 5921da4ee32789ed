"""Runs the system's PgBouncer in transaction pooling mode, in front of the local Postgres server."""

from pathlib import Path

from .postgres import POSTGRES, USER
from .programs import ServerError, find
from .recipe import HOST, Instance, Launch, Recipe
from .server import Server

SETTINGS = """\
[databases]
* = host={host} port={postgres_port}

[pgbouncer]
listen_addr = {host}
listen_port = {instance.port}
unix_socket_dir =
auth_type = trust
auth_file = users.txt
pool_mode = transaction
max_client_conn = 300
"""


def find_pgbouncer() -> Path:
    return find("pgbouncer", "pgbouncer", [Path("/usr/sbin")])


def prepare(instance: Instance) -> Launch:
    postgres = Server(POSTGRES, instance.folder.with_name(POSTGRES.name))
    if not postgres.ports_file.exists():
        raise ServerError("needs Postgres; start that first")
    settings = SETTINGS.format(host=HOST, instance=instance, postgres_port=postgres.instance().port)
    (instance.folder / "pgbouncer.ini").write_text(settings + instance.extra_settings())
    (instance.folder / "users.txt").write_text(f'"{USER}" ""\n')
    return Launch([find_pgbouncer(), "pgbouncer.ini"])


PGBOUNCER = Recipe(
    name="pgbouncer",
    # Barograph reads the address of either server from the same environment variable. If both are running,
    # the command `scripts/servers env` exports PgBouncer's address last, so Barograph connects to PgBouncer.
    variable=POSTGRES.variable,
    address=POSTGRES.address,  # A URL template, which is filled in with PgBouncer's own port.
    install=find_pgbouncer,
    prepare=prepare,
    is_ready=POSTGRES.is_ready,
    only_by_name=True,  # `scripts/servers` installs or starts it only if the command line names it.
    needs_unprivileged_user=True,
)
