"""One check for each subgraph, and one for each way to subscribe. None needs a station or a token.

A cached answer would hide a dead subgraph. So each check asks for what is never cached, or with values that
nobody has asked for before. None looks a place up by id, which would count towards the trending places.
"""

import random
import secrets
from collections.abc import Awaitable, Callable

from barograph.canary.asking import Target, WrongAnswerError, expect
from core import clock

# There is one check for each subgraph and one for each subscription transport. None needs a station or a
# token. A cached response would hide a dead subgraph, so each check either queries fields that are never
# cached or uses random arguments. No check looks up a location by id, because that would count towards the
# trending locations.
_LONDON_SEARCH = 'locations(search: "London", near: $near, first: 1)'


async def _check_location(target: Target) -> None:
    query = f"query CanaryLocation($near: Near) {{ {_LONDON_SEARCH} {{ timeZone current {{ time }} }} }}"
    zone = expect(await target.query(query, near=_near_london()), "locations.0.timeZone", str)
    if zone != "Europe/London":
        raise WrongAnswerError(f"a search for London found a location in {zone}")


async def _check_history(target: Target) -> None:
    query = f"""query CanaryHistory($near: Near, $from: DateTime!, $to: DateTime!) {{
        {_LONDON_SEARCH} {{ series(from: $from, to: $to) {{ time }} }} }}"""
    now = clock.now()
    hours = {"from": clock.rfc3339(now - 2 * clock.HOUR), "to": clock.rfc3339(now)}
    expect(await target.query(query, near=_near_london(), **hours), "locations.0.series", list)


async def _check_station(target: Target) -> None:
    query = f"""query CanaryStation($near: Near, $id: ID!) {{
        station(id: $id) {{ id }} {_LONDON_SEARCH} {{ stations {{ code }} }} }}"""
    data = await target.query(query, near=_near_london(), id=_unused_id())
    expect(data, "station", type(None))
    expect(data, "locations.0.stations", list)


async def _check_alert(target: Target) -> None:
    query = "query CanaryAlert { alertEvents(locationIds: [], first: 1) { pageInfo { endCursor } } }"
    expect(await target.query(query), "alertEvents.pageInfo.endCursor", str)


async def _check_feed(target: Target) -> None:
    query = f"query CanaryFeed($near: Near) {{ {_LONDON_SEARCH} {{ posts(first: 1) {{ nodes {{ id }} }} }} }}"
    expect(await target.query(query, near=_near_london()), "locations.0.posts.nodes", list)


async def _check_user(target: Target) -> None:
    """No user is certain to exist, so this check looks up an unused id and expects null."""
    query = "query CanaryUser($id: ID!) { user(id: $id) { id } }"
    expect(await target.query(query, id=f"user:{_unused_id()}"), "user", type(None))


async def _check_trending(target: Target) -> None:
    """This query needs no random argument, because its result is cached for at most half a second."""
    query = "query CanaryTrending { trendingTags(k: 1, last: {length: 5, unit: MINUTES}) { count } }"
    expect(await target.query(query), "trendingTags", list)


async def _check_subscription(target: Target) -> None:
    await target.subscribe("subscription CanarySubscription { alerts(locationIds: []) { cursor } }")


CHECKS: dict[str, Callable[[Target], Awaitable[None]]] = {
    check.__name__.removeprefix("_check_"): check
    for check in (
        _check_location,
        _check_history,
        _check_station,
        _check_alert,
        _check_feed,
        _check_user,
        _check_trending,
        _check_subscription,
    )
} | {"websocket": Target.open_socket}


def _near_london() -> dict[str, float]:
    return {"latitude": random.uniform(51.4, 51.6), "longitude": random.uniform(-0.2, 0)}


def _unused_id() -> str:
    return f"canary-{secrets.token_hex(8)}"
