"""Runs the system's PgBouncer in transaction pooling mode, in front of the local Postgres that has the same
state folder.
"""

from pathlib import Path

from .postgres import POSTGRES, USER
from .programs import ServerError, find
from .recipe import HOST, Launch, Recipe, Site
from .server import Server

SETTINGS = """\
[databases]
* = host={host} port={postgres_port}

[pgbouncer]
listen_addr = {host}
listen_port = {site.port}
unix_socket_dir =
auth_type = trust
auth_file = users.txt
pool_mode = transaction
max_client_conn = 300
"""


def install() -> Path:
    return find("pgbouncer", "pgbouncer", [Path("/usr/sbin")])


def prepare(site: Site) -> Launch:
    postgres = Server(POSTGRES, site.folder.with_name(POSTGRES.name))
    if not postgres.ports_file.exists():
        raise ServerError("needs Postgres; start that first")
    settings = SETTINGS.format(host=HOST, site=site, postgres_port=postgres.site().port)
    (site.folder / "pgbouncer.ini").write_text(settings + site.extra_settings())
    (site.folder / "users.txt").write_text(f'"{USER}" ""\n')
    return Launch([install(), "pgbouncer.ini"])


PGBOUNCER = Recipe(
    name="pgbouncer",
    # `scripts/servers env` prints this after Postgres's address, so PgBouncer's address overrides it.
    variable=POSTGRES.variable,
    address=POSTGRES.address,
    install=install,
    prepare=prepare,
    is_ready=POSTGRES.is_ready,
    only_by_name=True,
    refuses_root=True,
)
