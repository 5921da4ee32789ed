"""The `barograph schema` commands.

They print the API's schema, show query plans, compose the supergraph, and check a schema for breaking
changes.
"""

from pathlib import Path
from typing import Annotated, Any

import typer
import uvloop

from barograph.cli.common import command_group
from barograph.observability.logs import report_fatal_error
from core.errors import BadInputError, BarographError

app = command_group("Print, plan, compose and check the GraphQL schema.")

ConfigOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A supergraph.yaml to use instead of the built-in subgraphs."),
]


@app.command("print")
def print_schema() -> None:
    """Print the public API's SDL."""
    from barograph.wiring.graph import API_FILE

    print(API_FILE.read_text("utf-8"), end="")


@app.command()
def plan(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A GraphQL document.")],
    supergraph: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: the built-in supergraph.")
    ] = None,
    operation: Annotated[
        str | None, typer.Option(metavar="NAME", help="The operation to plan, if the file has several.")
    ] = None,
    variables: Annotated[
        str, typer.Option(metavar="JSON", help="Values for @skip and @include conditions.")
    ] = "{}",
) -> None:
    """Print a query's plan: the subgraph fetches that it needs. No subgraph is called."""
    import msgspec

    from barograph.wiring.graph import SUPERGRAPH_FILE
    from gateway.engine import Engine
    from gateway.errors import RequestError
    from gateway.files import read_text
    from gateway.supergraph import Supergraph

    try:
        variable_values = msgspec.json.decode(variables, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadInputError(f"--variables must be a JSON object: {error}") from None
    # The engine gets no subgraph clients, because it only plans.
    engine = Engine(Supergraph.parse(read_text(supergraph or SUPERGRAPH_FILE)), {})
    try:
        prepared = engine.prepare(read_text(file), operation)
        # `conditions` names the variables that @skip and @include use.
        for name in prepared.conditions:
            if not isinstance(variable_values.get(name, False), bool):
                raise BadInputError(f"--variables: `{name}` is a condition, so it must be true or false")
        print(engine.plan(prepared, variable_values))
    except RequestError as error:
        first_error = error.errors[0]
        line = f":{first_error['locations'][0]['line']}" if first_error.get("locations") else ""
        raise BadInputError(
            f"{file}{line}: {first_error['message'].replace('operationName', '--operation')}"
        ) from None


@app.command()
def compose(config: ConfigOption = None) -> None:
    """Compose the supergraph.

    This regenerates the files in schema/ from the subgraphs' code. With --config, it writes only that
    configuration's supergraph file. Needs Node.
    """
    from barograph.wiring.graph import composed_files, subgraph_sources

    for path, text in composed_files(subgraph_sources(config), config).items():
        path.parent.mkdir(parents=True, exist_ok=True)
        # A running gateway may reload the file at any time, so the file is replaced atomically.
        staged = path.with_name(f".{path.name}.new")
        staged.write_text(text, "utf-8")
        staged.replace(path)
        print(path)


@app.command()
def check(
    schema: Annotated[
        str | None,
        typer.Option(
            metavar="FILE|URL", help="API SDL, a supergraph or a server. Default: the built-in schema."
        ),
    ] = None,
    against: Annotated[
        str | None, typer.Option(metavar="FILE|URL", help="An earlier schema to compare with.")
    ] = None,
    operations: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="A GraphQL file, a folder or a manifest. May be repeated."),
    ] = None,
    registered: Annotated[
        bool, typer.Option(help="Check API partners' persisted queries too, if there is a database.")
    ] = True,
    allow: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A file of accepted findings, one per line.")
    ] = None,
    compose: Annotated[
        bool, typer.Option("--compose", help="Look for a stale or failed composition. Needs Node.")
    ] = False,
    config: ConfigOption = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on dangerous changes too.")] = False,
) -> None:
    """Check a schema. Exits with 1 if there are failing findings, and with 2 if the check could not run."""
    from barograph.admin.manifests import registered_operations
    from barograph.admin.schema_check import report, run_checks
    from core.settings import load_settings
    from gateway.checks.findings import one_line, read_allow_file

    try:
        allowed = read_allow_file(allow) if allow else set()
        partner_operations = uvloop.run(registered_operations(load_settings())) if registered else {}
        findings = run_checks(schema, against, operations or (), partner_operations, config, compose=compose)
    except (BarographError, OSError, RecursionError) as error:
        reason = "a document is nested too deeply" if isinstance(error, RecursionError) else str(error)
        report_fatal_error(one_line(reason))
        raise typer.Exit(2) from None
    raise typer.Exit(0 if report(findings, allowed, strict=strict) else 1)
