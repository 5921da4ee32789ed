"""Measures how much CPU the gateway spends on rejecting oversized queries, and on the most expensive queries
that it accepts.

Usage: python -m benchmarks.refusals. Each result is the CPU time to prepare (parse, validate and plan) a
query on a new engine. For introspection it includes execution too. The column `ratio` compares that with an
ordinary query, and `again` is the time for the same query once the engine has seen it.
"""

import asyncio
import re
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from graphql import get_introspection_query

from gateway.engine import Engine
from gateway.errors import RequestError
from gateway.subgraphs.protocol import Caller
from gateway.supergraph import Supergraph

ROUNDS = 5
SUPERGRAPH = Supergraph.parse((Path(__file__).parent.parent / "schema/supergraph.graphql").read_text())
ORDINARY = """{ locations(search: "york") { id name country coordinates { latitude longitude }
  current { time temperature pressure windSpeed } alerts { kind severity headline } stations { id name }
  history(from: "2024-01-01", to: "2024-01-31") { date high low dataPoints { time temperature } } } }"""
SEPARATORS = {"": " ", ", commas": " ,, ", ", comments": " # note\n"}
"""Text that GraphQL ignores between tokens, keyed by the suffix that it adds to a query's name."""


def repeat(count: int, template: str, separator: str = " ") -> str:
    """Repeats the template. In copy number n, `%` becomes n and `%n` becomes n + 1."""
    return separator.join(template.replace("%n", str(n + 1)).replace("%", str(n)) for n in range(count))


def location_query(fields: str) -> str:
    return f"{{ location(id: 1) {{ {fields} }} }} "


def fragment_chain(count: int, fields: str, separator: str = " ") -> str:
    """Builds a query with `count` fragments, each of which selects `fields`. `...F%n` spreads
    the next one.
    """
    links = repeat(count, f"fragment F% on Location {{ {fields} }}", separator)
    return f"{location_query('...F0')} {links} fragment F{count} on Location {{ id }}"


def oversized() -> dict[str, str]:
    queries: dict[str, str] = {}
    for name, separator in SEPARATORS.items():
        queries |= {
            f"2,000 levels{name}": location_query(
                repeat(1000, "stations { location {", separator) + " id" + " }" * 2000
            ),
            f"5,000 aliases{name}": location_query(repeat(5000, "a%: id", separator)),
            f"30 doubling fragments{name}": fragment_chain(30, "...F%n ...F%n", separator),
            f"50,000 repeats{name}": location_query(repeat(50_000, "id", separator)),
        }
    return queries | {
        "2,000 levels, fragments": fragment_chain(1000, "stations { location { ...F%n } }"),
        "5,000 aliases, fragments": location_query(repeat(50, "...F"))
        + f"fragment F on Location {{ {repeat(100, 'a%: id')} }}",
        "50,000 repeats, fragments": location_query(repeat(250, "...F"))
        + f"fragment F on Location {{ {repeat(200, 'id')} }}",
        "30,000 repeats": location_query(repeat(30_000, "id")),
        "a 1 MB comment": location_query("id") + "#" * 10**6,
    }


def borderline() -> dict[str, Callable[[int], str]]:
    """Returns functions that build a query of a given size. Each is measured at the largest size that no
    limit rejects.
    """
    return {
        "repeats": lambda n: location_query(repeat(n, "id")),
        "repeats with arguments": lambda n: location_query(repeat(n, "current(units: METRIC) { time }")),
        "sibling fragments": lambda n: (
            location_query(repeat(n, "...F%")) + repeat(n, "fragment F% on Location { id }")
        ),
        "inline fragments": lambda n: location_query(repeat(n, "... { " * 100 + "id" + " }" * 100)),
        "directives": lambda n: "{" + repeat(n, "a%: node(id: 1) {" + " id @skip(if: false)" * 8 + "}") + "}",
        "joins": lambda n: (
            "{"
            + repeat(n, "a%: node(id: 1) { ...F }")
            + "} fragment F on Location { name alerts { location { stations { current { time } } } } }"
        ),
        "repeated arguments": lambda n: "\n" * 80_000 + f"{{ location({repeat(n, 'id: 1')}) {{ id }} }}",
        "a list": lambda n: location_query(f"alerts(kinds: [{repeat(n, 'OFFICIAL')}]) {{ id }}"),
        "a block string": lambda n: '{ location(id: """' + " a\n" * 10 * n + '""") { id } }',
        "a shared string": lambda n: (
            "{"
            + repeat(n, "a%: location(id: 1) { stations { id } ...F }")
            + f'}} fragment F on Location {{ history(from: "{"a" * 80_000}", to: "") {{ date }} }}'
        ),
        "a shared list": lambda n: (
            "{"
            + repeat(n, "a%: location(id: 1) { ...F }")
            + f"}} fragment F on Location {{ alerts(kinds: [{repeat(500, 'OFFICIAL')}]) {{ id }} }}"
        ),
        "introspection": lambda n: (
            "{ __schema { types { fields { type { fields { " + repeat(n, "a%: name") + " } } } } } }"
        ),
        "introspection of types": lambda n: f"{{ __schema {{ types {{ {repeat(n, 'a%: name')} }} }} }}",
    }


async def attempt(engine: Engine, query: str) -> tuple[float, str]:
    """Returns the CPU time in milliseconds, and "admitted" or the error code with the setting that was
    exceeded.
    """
    start, outcome = time.process_time(), "admitted"
    try:
        operation = engine.prepare(query)
        if "__schema" in query:
            await engine.execute(operation, {}, Caller())
    except RequestError as error:
        setting = re.search(r"BAROGRAPH_\w+", str(error))
        outcome = f"{error.code} {setting[0] if setting else ''}"
    return (time.process_time() - start) * 1000, outcome


async def largest_accepted_size(build_query: Callable[[int], str]) -> int:
    low, high = 1, 10_000
    while high - low > 1:
        middle = (low + high) // 2
        _, outcome = await attempt(Engine(SUPERGRAPH, {}), build_query(middle))
        low, high = (low, middle) if outcome.startswith("LIMIT") else (middle, high)
    return low


async def main() -> None:
    queries = {"ordinary": ORDINARY, "standard introspection": get_introspection_query(), **oversized()}
    for name, build_query in borderline().items():
        size = await largest_accepted_size(build_query)
        queries |= {f"{name}, {n}": build_query(n) for n in (size, size + 1)}
    ordinary_ms = 0.0
    print(f"{'query':34}{'ms':>7}{'ratio':>7}{'again':>7}")
    for name, query in queries.items():
        engines = [Engine(SUPERGRAPH, {}) for _ in range(ROUNDS)]
        first_ms = median([(await attempt(engine, query))[0] for engine in engines])
        again_ms, outcome = await attempt(engines[0], query)
        ordinary_ms = ordinary_ms or first_ms
        print(f"{name:34}{first_ms:7.1f}{first_ms / ordinary_ms:7.1f}{again_ms:7.2f}  {outcome}", flush=True)


if __name__ == "__main__":
    asyncio.run(main())
