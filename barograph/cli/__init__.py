"""The `barograph` command line: registers every command and turns errors into exit statuses.

Each command imports its heavy dependencies only when it runs, so that `--help` and small commands start
quickly.
"""

import sys
from importlib.metadata import version
from io import TextIOWrapper
from typing import Annotated

import typer

from barograph.cli import (
    backfill,
    backups,
    dead_letters,
    import_export,
    maintenance,
    partners,
    schema,
    serve,
    stations,
    status,
    tokens,
)
from barograph.cli.common import command_group
from barograph.observability.logs import report_fatal_error
from core.errors import BarographError

app = command_group("A weather platform that you run yourself: readings in, one GraphQL API out.")
app.command()(serve.serve)
app.command()(serve.gateway)
app.add_typer(stations.station_app, name="station")
app.add_typer(stations.location_app, name="location")
app.command("import")(import_export.import_file)
app.command()(backfill.backfill)
app.command("export")(import_export.export_file)
app.command()(tokens.token)
app.add_typer(tokens.keys_app, name="keys")
app.add_typer(partners.client_app, name="client")
app.add_typer(partners.persisted_app, name="persisted")
app.add_typer(schema.app, name="schema")
app.add_typer(maintenance.readings_app, name="readings")
app.command()(maintenance.migrate)
app.command()(status.status)
app.command()(maintenance.rebuild)
app.command()(dead_letters.dead_letters)
app.command()(status.canary)
app.command()(backups.backup)
app.command()(backups.restore)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(version("barograph"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None: ...


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):
        # Output may hold characters, such as °, that the locale cannot encode. They are escaped, so that a
        # command that succeeded does not end in a UnicodeEncodeError. Standard error does this by default.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(app(prog_name="barograph", standalone_mode=False))
    except BarographError as error:
        _fail(str(error), 1)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)
    except typer.TyperException as error:
        _fail(error.format_message(), error.exit_code)
    except typer.Abort:
        sys.exit(130)  # The shell's exit status for Ctrl-C.


def _fail(message: str, exit_status: int) -> None:
    # Typer raises a command's help text as an error. It is printed unchanged.
    if message.startswith("Usage:"):
        print(message, file=sys.stderr)
    else:
        report_fatal_error(message)
    sys.exit(exit_status)
