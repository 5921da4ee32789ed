"""Measures the "hot read" (one location's current conditions, alerts and forecast) with the response cache
off. The baseline is `benchmarks.peers.plain_strawberry`, a single Strawberry schema on the same database.

Barograph runs as a full `barograph serve` without external servers: gateway, subgraphs and workers, with rate
limiting, metrics and the counting of popular locations on. Sixteen clients query 10,000 locations without
pause, in a Zipf distribution. After a warm-up each server runs three rounds, and the median round is
reported. The unit is requests per CPU-second, counting both user and system time.

Every response must be complete and for the requested location. Before the measurement, the two servers must
return equal responses for 50 locations.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp
import msgspec
import uvloop

from benchmarks.peers.plain_strawberry import comparable
from benchmarks.results import Result, main
from benchmarks.support.hot_read_data import LOCATION_COUNT, request_body, seed, zipf
from benchmarks.support.processes import (
    BAROGRAPH,
    UNREACHABLE_RATE_LIMIT,
    Server,
    cpu_per_request,
    run_server,
)

OURS, PEER = "Barograph", "One plain Strawberry schema"
COMPARED_REQUESTS = 50


def check(request: bytes, response: bytes) -> None:
    request_json, response_json = msgspec.json.decode(request), msgspec.json.decode(response)
    assert response_json.keys() == {"data"}, response[:500]
    location = response_json["data"]["location"]
    assert location["id"] == request_json["variables"]["id"], response
    assert location["current"], response
    assert len(location["hourly"]) == 24, response


async def compare(servers: dict[str, Server], bodies: list[bytes]) -> None:
    async with aiohttp.ClientSession(headers={"content-type": "application/json"}) as http:
        for body in bodies:
            responses = []
            for server in servers.values():
                async with http.post(server.url, data=body) as response:
                    responses.append(comparable(await response.read()))
            assert responses[0] == responses[1], responses


def measure(quick: bool) -> list[Result]:
    with TemporaryDirectory() as folder:
        ids = uvloop.run(seed(Path(folder), 500 if quick else LOCATION_COUNT))
        bodies = [request_body(id) for id in zipf(ids, 50_000)]
        settings = {
            "BAROGRAPH_DATA": folder,
            "BAROGRAPH_RESPONSE_CACHE": "off",
            "BAROGRAPH_RATE_LIMIT_ANONYMOUS": UNREACHABLE_RATE_LIMIT,
        }
        # `run_server` appends a free port to each command.
        with (
            run_server([*BAROGRAPH, "serve", "--port"], **settings) as ours,
            run_server([sys.executable, "-m", "benchmarks.peers.plain_strawberry", folder]) as plain,
        ):
            servers = {OURS: ours, PEER: plain}
            uvloop.run(compare(servers, bodies[:COMPARED_REQUESTS]))
            warm_up_requests, requests_per_round = (100, 200) if quick else (1_000, 2_000)
            cpu_seconds = uvloop.run(
                cpu_per_request(servers, bodies, check, warm_up_requests, requests_per_round)
            )
    is_target_met = cpu_seconds[PEER] / cpu_seconds[OURS] >= 0.7
    case, unit = "Hot read, cache off", "requests per CPU-second"
    return [
        Result(case, unit, 1 / cpu_seconds[OURS], "at least 70%", is_target_met, PEER, 1 / cpu_seconds[PEER])
    ]


if __name__ == "__main__":
    main(measure)
