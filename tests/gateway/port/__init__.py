"""A test graph: a seaport as four subgraphs, and as one monolithic schema for comparison.

It uses the Federation features that the library test graph lacks. `supergraph.graphql` was composed from the
other `.graphql` files here by `gateway.composition.composer.compose`.
"""

from pathlib import Path

from graphql import execute_sync, parse

from gateway.engine import Engine
from gateway.supergraph import Supergraph
from tests.gateway.port.subgraph import PortSubgraph
from tests.gateway.port.world import Record, World
from tests.gateway.subgraph_schema import subgraph_schema

FOLDER = Path(__file__).parent
SDL = (FOLDER / "supergraph.graphql").read_text()
SUPERGRAPH = Supergraph.parse(SDL)


class Port:
    def __init__(self, supergraph=SUPERGRAPH):
        self.forced_errors = {}
        """Factories of the errors that the monolithic schema raises, by `Type.field`."""
        schemas = {
            name: subgraph_schema((FOLDER / f"{name}.graphql").read_text())
            for name in SUPERGRAPH.subgraph_urls
        }
        self.world = World(SUPERGRAPH.schema, schemas.values())
        self.subgraphs = {name: PortSubgraph(name, schema, self.world) for name, schema in schemas.items()}
        self.engine = Engine(supergraph, self.subgraphs)

    def execute_monolith(self, query, **variables):
        return execute_sync(
            SUPERGRAPH.api_schema,
            parse(query, no_location=True),
            Record("Mutation" if query.startswith("mutation") else "Query", 0),
            variable_values=variables,
            field_resolver=self._resolve,
            type_resolver=lambda record, *_: record.type,
        ).formatted

    def _resolve(self, record, info, **arguments):
        if make_error := self.forced_errors.get(f"{record.type}.{info.field_name}"):
            raise make_error()
        return self.world.read(record, info.field_name, arguments)
