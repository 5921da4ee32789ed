"""The command line of `scripts/servers`, which runs local Postgres, Kafka and other servers for development
and tests.
"""

import argparse
import os
import shlex
import signal
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from .elasticsearch import ELASTICSEARCH
from .kafka import KAFKA
from .pgbouncer import PGBOUNCER
from .postgres import POSTGRES
from .programs import ServerError, cache_folder
from .redis import REDIS
from .s3 import S3
from .server import Server

# A recipe describes how to install and run one kind of server.
RECIPES = {recipe.name: recipe for recipe in (POSTGRES, KAFKA, REDIS, ELASTICSEARCH, S3, PGBOUNCER)}
ACTIONS: dict[str, Callable[[Server], None]] = {
    "install": Server.install,
    "start": Server.start,
    "stop": Server.stop,
    "kill": Server.kill,
    "freeze": Server.freeze,
    "thaw": Server.thaw,
}
HELP = """\
Run real Postgres, Kafka, Redis, Elasticsearch, S3 and PgBouncer on loopback, without Docker.
With no NAME, a command applies to all of them, but S3 and PgBouncer are installed and started
only when they are named. Start PgBouncer after Postgres.

  install  download what is needed, and name any program that is missing
  start    install, start and wait; a restart keeps the port and the data
  stop     shut down cleanly; with --remove, delete the data too
  env      print Barograph's settings for the running servers: eval "$(scripts/servers env)"
  status   print each server's state and address
  kill     end NAME with SIGKILL, as a crash would
  freeze   suspend NAME, so that it accepts connections but never responds
  thaw     resume a frozen NAME
"""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/servers", description=HELP, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("command", choices=[*ACTIONS, "env", "status"], metavar="COMMAND")
    parser.add_argument("names", nargs="*", default=[], metavar="NAME", help=f"any of {', '.join(RECIPES)}")
    parser.add_argument(
        "--state",
        type=Path,
        default=cache_folder() / "state",
        metavar="DIR",
        help="the folder that holds one independent set of servers (default: %(default)s)",
    )
    parser.add_argument("--remove", action="store_true", help="with stop: delete the data")
    arguments = parser.parse_intermixed_args()
    if unknown := [name for name in arguments.names if name not in RECIPES]:
        parser.error(f"no server is called {unknown[0]!r}; choose from {', '.join(RECIPES)}")
    if arguments.command in ("kill", "freeze", "thaw") and not arguments.names:
        parser.error(f"{arguments.command} needs a NAME: {', '.join(RECIPES)}")
    if arguments.remove and arguments.command != "stop":
        parser.error("--remove can only be used with stop")
    return arguments


def run_in_parallel(action: Callable[[Server], None], servers: list[Server]) -> bool:
    """Runs the action on all servers in parallel, and returns whether all succeeded. A failure is printed as
    one line and does not stop the others.
    """

    def attempt(server: Server) -> bool:
        try:
            action(server)
        except (ServerError, OSError) as error:
            sys.stderr.write(f"{server.recipe.name}: {error}\n")
            return False
        return True

    with ThreadPoolExecutor() as pool:
        return all(list(pool.map(attempt, servers)))


def print_status(servers: list[Server]) -> None:
    for server in servers:
        address = server.address() if server.is_running() else ""
        print(f"{server.recipe.name:<14} {server.status():<9} {address}".rstrip())


def print_environment(servers: list[Server]) -> None:
    for server in servers:
        if server.is_running():
            # `variable` is the environment variable that gives Barograph the server's address.
            settings = {server.recipe.variable: server.address(), **server.recipe.more_settings}
            for variable, value in settings.items():
                print(f"export {variable}={shlex.quote(value)}")


def main() -> int:
    arguments = parse_arguments()
    # With the default handler, Ctrl-C ends the command immediately. Python's own handler would wait for the
    # threads.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # When root starts a server, it may run as the user `nobody`, who must be able to read what root downloads
    # and writes.
    os.umask(0o022)
    state_folder = arguments.state.resolve()
    servers = [
        Server(RECIPES[name], state_folder / name) for name in dict.fromkeys(arguments.names or RECIPES)
    ]
    if arguments.command in ("install", "start") and not arguments.names:
        servers = [server for server in servers if not server.recipe.only_by_name]
    if arguments.command == "env":
        print_environment(servers)
        return 0
    if arguments.command == "status":
        print_status(servers)
        return 0
    succeeded = run_in_parallel(Server.remove if arguments.remove else ACTIONS[arguments.command], servers)
    if arguments.remove:
        # The folder stays if it still contains other servers or unrelated files.
        with suppress(OSError):
            state_folder.rmdir()
    if arguments.command == "start":
        print_status(servers)
    return 0 if succeeded else 1
