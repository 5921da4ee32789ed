"""A test graph: a lending library as five subgraphs, and as one monolithic schema for comparison.

`supergraph.graphql` was composed from the other `.graphql` files here by @apollo/composition.
"""

from pathlib import Path

from graphql import execute_sync, parse

from gateway.engine import Engine
from gateway.subgraphs.protocol import Caller
from gateway.supergraph import Supergraph
from tests.gateway.library.data import Records
from tests.gateway.library.subgraph import LibrarySubgraph, resolve

FOLDER = Path(__file__).parent
SDL = (FOLDER / "supergraph.graphql").read_text()
SUPERGRAPH = Supergraph.parse(SDL)


class Library:
    def __init__(self):
        self.records = Records()
        self.calls = []
        self.subgraphs = {
            name: LibrarySubgraph(name, (FOLDER / f"{name}.graphql").read_text(), self.records, self.calls)
            for name in SUPERGRAPH.subgraph_urls
        }
        self.engine = Engine(SUPERGRAPH, self.subgraphs)

    async def execute(self, query, **variables):
        return await self.engine.execute(self.engine.prepare(query, None), variables, Caller())

    def execute_monolith(self, query, **variables):
        return execute_sync(
            SUPERGRAPH.api_schema,
            parse(query, no_location=True),
            self.records.root,
            variable_values=variables,
            field_resolver=resolve,
        ).formatted


def library_with_response(subgraph, response):
    """Returns a library in which one subgraph always returns `response`, or raises it if it is
    an exception.
    """

    async def fetch(*_, **__):
        if isinstance(response, Exception):
            raise response
        return response

    library = Library()
    library.subgraphs[subgraph].fetch = fetch
    return library


def codes(response):
    return [(error.get("path"), error["extensions"]["code"]) for error in response["errors"]]
