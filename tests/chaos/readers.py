"""The chaos suite's read load: clients that repeat the same requests against both gateways."""

import asyncio
from contextlib import suppress

from core.clock import HOUR, now, rfc3339
from tests.chaos.api import HISTORY_HANG_SECONDS, RequestFailedError, RequestType
from tests.chaos.cases import POSTGRES, SERVERS

LOCATION, ALERT = "subgraph:location", "subgraph:alert"
LONDON = "2643743"
CACHED = f'{{ location(id: "{LONDON}") {{ name timeZone }} }}'
# An operator's requests bypass the response cache.
UNCACHED = {"caller": "operator"}


def request_types(station):
    """Returns the types of request to repeat, each with the components that it needs."""
    span = f'from: "{rfc3339(now() - HOUR)}", to: "{rfc3339(now() + 6 * HOUR)}"'
    return [
        RequestType("a cached place", set(), CACHED),
        # This user never runs a mutation. After a mutation, its caller is not served any response that was
        # cached earlier.
        RequestType("a cached place, signed in", set(), CACHED, caller="visitor"),
        RequestType(
            "changing conditions",
            {POSTGRES, LOCATION},
            f'{{ location(id: "{station}") {{ current {{ time }} }} }}',
        ),
        RequestType("a place by REST", {POSTGRES, LOCATION}, path=f"/v1/locations/{LONDON}", **UNCACHED),
        RequestType(
            "a search", {LOCATION}, '{ locations(search: "Lond") { name current { time } } }', **UNCACHED
        ),
        RequestType(
            "history",
            {POSTGRES},
            f'{{ station(id: "{station}") {{ series({span}) {{ precipitation }} }} }}',
            time_limit=HISTORY_HANG_SECONDS,
            **UNCACHED,
        ),
        RequestType(
            "alerts in force",
            {POSTGRES, LOCATION, ALERT},
            f'{{ location(id: "{station}") {{ alerts {{ id }} }} }}',
            **UNCACHED,
        ),
        RequestType("a profile", {POSTGRES}, "{ me { name units } }", caller="reader"),
        RequestType("a feed", {POSTGRES}, "{ feed(first: 5) { nodes { text } } }", caller="reader"),
        RequestType(
            "trending", {POSTGRES}, "{ trendingTags(last: {length: 1, unit: HOURS}) { name } }", **UNCACHED
        ),
        RequestType("/readyz", {*SERVERS, LOCATION, ALERT}, path="/readyz"),
        RequestType("/metrics", set(), path="/metrics", interval=5),
    ]


async def read(api, request_type, gateway):
    while True:
        with suppress(RequestFailedError):
            await api.send(
                request_type, request_type.query and {"query": request_type.query}, gateway=gateway
            )
        await asyncio.sleep(request_type.interval)
