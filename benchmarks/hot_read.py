"""Measures the "hot read" (one location's current conditions, alerts and forecast) from a warm cache, for
anonymous and for signed-in callers.

Barograph runs on SQLite as one full `barograph serve`: gateway, subgraphs, ingest endpoints and workers. Rate
limiting, metrics and trending counts (requests per operation and per location) are enabled. After each
location has been read once, 64 connections query 10,000 locations without pause, in a Zipf distribution. For
every 2,400 reads, a station at a uniformly chosen location posts a reading, which goes through the pipeline
and evicts cached responses. Signed-in reads rotate through the tokens of 1,000 users.

There are two baselines. `benchmarks.peers.bare_asgi` reads each request and returns the first location's
response. `benchmarks.peers.plain_strawberry` is a single Strawberry schema. The servers take turns for
several rounds. A round's rate is its number of reads divided by the server's CPU time (user plus system), and
each result is the median of these rates. Barograph's time includes the second after each round, in which its
workers finish. Under this load the gateway delays publishing the trending counts of rarely read locations, so
some of them are stored too late to be included in the round's time.

Every response must be complete and for the requested location, the plain schema's responses must equal
Barograph's, and every reading must be visible at the end.
"""

import asyncio
import random
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import msgspec
import uvloop
from sqlalchemy import Connection

from barograph.admin import tokens
from barograph.admin.installation import open_installation
from benchmarks.peers.plain_strawberry import comparable
from benchmarks.results import Result, main
from benchmarks.support.closed_loop import LabelledRequest, ResponseCheck, post, send_and_check
from benchmarks.support.hot_read_data import LOCATION_COUNT, request_body, seed, zipf
from benchmarks.support.processes import BAROGRAPH, UNREACHABLE_RATE_LIMIT, Server, run_server
from core.settings import Settings
from stores.stations import registry

READS_PER_READING = 2_400
USERS = 1_000
# The report estimates how many cores this rate needs. The benchmark does not send at this rate.
SIZING_READS_PER_SECOND = 40_000
STATIONS = 500
# Trending counts are published once a second, and a worker then has to consume them.
SETTLE_SECONDS = 1.3
BARE, PLAIN, ANONYMOUS, SIGNED_IN = "Bare ASGI", "One plain Strawberry schema", "Anonymous", "Signed in"


class Workload:
    """Mixes station readings into the reads, and checks the responses."""

    def __init__(self, keys: dict[str, str]) -> None:
        """`keys` maps each location id to the key of the station there."""
        # By location id: the latest response, and the temperature that its station last reported.
        self.responses: dict[str, bytes] = {}
        self.reported: dict[str, float] = {}
        self._stations = cycle(keys.items())
        self._temperatures = cycle(range(20, 41))

    def with_readings(self, reads: Iterator[LabelledRequest]) -> Iterator[LabelledRequest]:
        """Inserts station readings among the reads. A read is labelled with its location id, and a reading
        with "".
        """
        for number, read in enumerate(reads):
            if number % READS_PER_READING == 0:
                id, key = next(self._stations)
                self.reported[id] = next(self._temperatures)
                reading = {"temperature": self.reported[id], "humidity": 70, "pressure": 1013, "windSpeed": 4}
                yield "", post("/v1/telemetry", msgspec.json.encode(reading), key)
            yield read

    def check(self, id: str, body: bytes) -> None:
        if id and body != self.responses.get(id):
            check_complete(id, body)
            self.responses[id] = body

    def check_reading_visible(self, id: str, body: bytes) -> None:
        assert comparable(body)["current"]["temperature"] == self.reported[id], body


def check_complete(id: str, body: bytes) -> None:
    response = msgspec.json.decode(body)
    assert response.keys() == {"data"}, body
    location = response["data"]["location"]
    assert (location["id"], location["alerts"], len(location["hourly"])) == (id, [], 24), body
    assert location["current"], body


def read_requests(
    ids: Sequence[str], user_tokens: Sequence[str | None] = (None,)
) -> Iterator[LabelledRequest]:
    bodies = {id: request_body(id) for id in set(ids)}
    return iter([(id, post("/graphql", bodies[id], token)) for id, token in zip(ids, cycle(user_tokens))])


async def install(folder: Path, location_count: int) -> tuple[list[str], Workload, list[str]]:
    """Creates the installation's data, and returns the location ids, the workload and the users' tokens."""
    ids = await seed(folder, location_count)
    keys = {id: registry.new_key() for id in random.Random(9).sample(ids, STATIONS)}

    def register(connection: Connection) -> None:
        for id, key in keys.items():
            registry.add_station(connection, f"mast-{id}", "Mast", id, key, None)

    async with open_installation(Settings(data=folder)) as connections:
        await connections.database.write(register)
        return ids, Workload(keys), [await tokens.issue(connections, f"user-{n}") for n in range(USERS)]


async def compare_servers(
    servers: Sequence[Server], workload: Workload, sampled_ids: list[str], user_tokens: list[str], rounds: int
) -> dict[str, float]:
    """Returns the requests per CPU-second of each scenario."""
    ours, bare, plain = servers
    first_response = workload.responses[sampled_ids[0]]

    def check_equals_first(_: str, body: bytes) -> None:
        assert body == first_response

    def check_equals_barograph(id: str, body: bytes) -> None:
        assert comparable(body) == comparable(workload.responses[id]), body

    await send_and_check(plain.port, read_requests(sampled_ids[:100]), check_equals_barograph)
    await send_and_check(bare.port, read_requests(sampled_ids[:1000]), check_equals_first)
    await send_and_check(ours.port, read_requests(sampled_ids[:USERS], user_tokens), workload.check)
    await asyncio.sleep(SETTLE_SECONDS)
    count, rates = len(sampled_ids), defaultdict(list)
    scenarios: list[tuple[str, Server, int, Callable[[], Iterator[LabelledRequest]], ResponseCheck]] = [
        (BARE, bare, count, lambda: read_requests(sampled_ids), check_equals_first),
        (ANONYMOUS, ours, count, lambda: workload.with_readings(read_requests(sampled_ids)), workload.check),
        (
            SIGNED_IN,
            ours,
            count,
            lambda: workload.with_readings(read_requests(sampled_ids, user_tokens)),
            workload.check,
        ),
        # The plain schema is far slower, so it gets 1/80 of the reads.
        (PLAIN, plain, count // 80, lambda: read_requests(sampled_ids[: count // 80]), check_complete),
    ]
    for name, server, reads, make_requests, check in islice(cycle(scenarios), rounds * len(scenarios)):
        pending, before = make_requests(), server.cpu_seconds()
        await send_and_check(server.port, pending, check)
        await asyncio.sleep(SETTLE_SECONDS if server is ours else 0)
        rates[name].append(reads / (server.cpu_seconds() - before))
    await send_and_check(ours.port, read_requests(list(workload.reported)), workload.check_reading_visible)
    return {name: median(round_rates) for name, round_rates in rates.items()}


def measure(quick: bool) -> list[Result]:
    location_count, reads, rounds = (500, 24_000, 1) if quick else (LOCATION_COUNT, 96_000, 3)
    with TemporaryDirectory() as folder:
        ids, workload, user_tokens = uvloop.run(install(Path(folder), location_count))
        sampled_ids, response_file = zipf(ids, reads), Path(folder, "answer.json")
        limits = {f"BAROGRAPH_RATE_LIMIT_{kind}": UNREACHABLE_RATE_LIMIT for kind in ("ANONYMOUS", "USER")}
        with run_server([*BAROGRAPH, "serve", "--port"], None, BAROGRAPH_DATA=folder, **limits) as ours:
            uvloop.run(send_and_check(ours.port, read_requests(ids), workload.check, connections=8))
            response_file.write_bytes(workload.responses[sampled_ids[0]])
            with (
                run_server([sys.executable, "-m", "benchmarks.peers.bare_asgi", response_file]) as bare,
                run_server([sys.executable, "-m", "benchmarks.peers.plain_strawberry", folder]) as plain,
            ):
                rates = uvloop.run(
                    compare_servers([ours, bare, plain], workload, sampled_ids, user_tokens, rounds)
                )

    def compare(case: str, name: str, peer: str, min_ratio: float, target: str) -> Result:
        met = rates[name] >= min_ratio * rates[peer]
        return Result(case, "requests per CPU-second", rates[name], target, met, peer, rates[peer])

    return [
        compare("Hot read", ANONYMOUS, BARE, 0.6, "at least 60%"),
        compare("Hot read", ANONYMOUS, PLAIN, 20, "at least 20 times"),
        compare("Hot read, signed in with 1,000 tokens", SIGNED_IN, ANONYMOUS, 0.7, "at least 70%"),
        Result(
            f"{SIZING_READS_PER_SECOND:,} hot reads a second",
            "cores",
            SIZING_READS_PER_SECOND / rates[ANONYMOUS],
            "reported",
            True,
        ),
    ]


if __name__ == "__main__":
    main(measure)
