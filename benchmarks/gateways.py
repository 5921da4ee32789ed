"""Compares `barograph gateway` with Apollo Gateway and Hive Gateway, over the same four HTTP subgraphs.

The supergraph and the large query come from the public graphql-gateways-benchmark, and are read from
../shared/federation/benchmark. The subgraphs are in `benchmarks.peers.shop`. Each gateway is one
process without a response cache, in production mode and otherwise with its defaults. Barograph also counts
every request against a rate limit.

Sixteen clients send requests without pause, cycling through 32 variants with different responses. The small
query takes a user id, and the large query is given a variable that selects its products. The large query's
`users` field has no argument, so a gateway that deduplicates identical fetches has an advantage there.

Each gateway warms up on 5,000 small and 500 large requests. The gateways then run three rounds, and each
result is the median round's user plus system CPU time per request. Memory is the resident size after the last
round. Every response is compared with that of a single schema that has all the data.

With `--quick`, the warm-up is too short for Node's JIT compiler, so the results favor Barograph.
"""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import uvloop
from graphql import build_schema, graphql_sync

from benchmarks.peers.shop import ROOT, Json
from benchmarks.results import Result, main
from benchmarks.support.processes import (
    BAROGRAPH,
    UNREACHABLE_RATE_LIMIT,
    Server,
    cpu_per_request,
    run_server,
)
from tests.support.external_data import SHARED
from tests.support.node import node_modules

PUBLIC_BENCHMARK = SHARED / "federation" / "benchmark"
VARIANTS = 32
OURS = "Barograph"
APOLLO = ("@apollo/gateway@2.14.4", "@apollo/server@5.5.4", "graphql@16.11.0")
HIVE = ("@graphql-hive/gateway@2.15.2", "graphql@16.11.0")
SMALL_QUERY = """query Small($n: ID!) {
  user(id: $n) { id name reviews { id body product { name price inStock } } } }"""


def large_query() -> str:
    text = (PUBLIC_BENCHMARK / "query.graphql").read_text()
    return text.replace("TestQuery", "TestQuery($n: Int)").replace("topProducts", "topProducts(first: $n)")


def expected_responses(query: str, variants: int) -> dict[bytes, Json]:
    """Returns the correct response for each request body. `ROOT` is the root value that has all the data."""
    schema = build_schema((PUBLIC_BENCHMARK / "supergraph.graphql").read_text())
    return {
        msgspec.json.encode({"query": query, "variables": {"n": n}}): {
            "data": graphql_sync(schema, query, ROOT, variable_values={"n": n}).data
        }
        for n in range(1, variants + 1)
    }


@contextmanager
def gateways() -> Iterator[dict[str, Server]]:
    apollo, hive = node_modules(*APOLLO) / "node_modules", node_modules(*HIVE) / "node_modules"
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        subgraphs = stack.enter_context(run_server([sys.executable, "-m", "benchmarks.peers.shop"]))
        supergraph = folder / "supergraph.graphql"
        supergraph.write_text(
            (PUBLIC_BENCHMARK / supergraph.name).read_text().replace(":4200/", f":{subgraphs.port}/")
        )
        commands = {
            OURS: [*BAROGRAPH, "gateway", "--supergraph", supergraph, "--port"],
            "Apollo Gateway": ["node", Path(__file__).parent / "peers" / "apollo.cjs", supergraph],
            "Hive Gateway": [
                *("node", hive / ".bin" / "hive-gateway", "supergraph", supergraph),
                *("--host", "127.0.0.1", "--fork", "1", "--port"),
            ],
        }
        environment = {
            "NODE_ENV": "production",
            "NODE_PATH": str(apollo),
            "APOLLO_TELEMETRY_DISABLED": "true",
            "BAROGRAPH_DATA": str(folder),
            "BAROGRAPH_RESPONSE_CACHE": "off",
            "BAROGRAPH_RATE_LIMIT_ANONYMOUS": UNREACHABLE_RATE_LIMIT,
            # The subgraphs are slow until they have seen each request once.
            "BAROGRAPH_SUBGRAPH_TIMEOUT": "30",
            # The schema declares no list sizes and the large query nests four lists, so its estimated cost is
            # very high.
            "BAROGRAPH_MAX_COST": "100000000",
        }
        yield {
            name: stack.enter_context(run_server(command, folder, **environment))
            for name, command in commands.items()
        }


def cpu_milliseconds(
    servers: dict[str, Server], query: str, warm_up: int, round_size: int
) -> dict[str, float]:
    expected = expected_responses(query, min(round_size, VARIANTS))

    def check(request: bytes, response: bytes) -> None:
        assert msgspec.json.decode(response) == expected[request], response[:500]

    cpu_seconds = uvloop.run(cpu_per_request(servers, list(expected), check, warm_up, round_size))
    return {name: seconds * 1000 for name, seconds in cpu_seconds.items()}


def compare_with_peers(
    case: str, unit: str, values: dict[str, float], target: str, max_ratio: float
) -> list[Result]:
    """Returns one result for each other gateway. The target is met if Barograph's value is at most
    `max_ratio` times that gateway's.
    """
    ours = values.pop(OURS)
    return [
        Result(case, unit, ours, target, ours <= max_ratio * peer_value, peer, peer_value)
        for peer, peer_value in values.items()
    ]


def measure(quick: bool) -> list[Result]:
    if not PUBLIC_BENCHMARK.exists():
        print("Skipped, since outside data is absent: ../shared/federation/benchmark")
        return []
    results = []
    with gateways() as servers:
        for name, query, warm_up_and_round_size in (
            ("a small query", SMALL_QUERY, (64, 64) if quick else (5_000, 500)),
            ("the public benchmark's query", large_query(), (16, 16) if quick else (500, 96)),
        ):
            milliseconds = cpu_milliseconds(servers, query, *warm_up_and_round_size)
            results += compare_with_peers(
                f"The gateway alone, {name}", "ms of CPU", milliseconds, "at most half", 0.5
            )
        memory = {name: server.resident_mb() for name, server in servers.items()}
    return results + compare_with_peers("The gateway alone, memory", "MB", memory, "less", 1)


if __name__ == "__main__":
    main(measure)
