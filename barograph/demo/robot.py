"""The demo's robot user, which posts about each simulated storm through the public GraphQL API.

Its posts give the feed and the trending hashtags something to show.
"""

import asyncio
from functools import partial

import aiohttp

from barograph.demo.api_client import execute
from barograph.demo.safety import ROBOT_USER
from barograph.demo.simulation import STORM_DURATION, STORM_RISE_DURATION, StormSchedule
from core import clock
from core.connections import Connections
from core.security.identity import USER_PREFIX, Profile
from gateway.auth.own_tokens import AccessClaims

_ROBOT_CLAIMS = AccessClaims(USER_PREFIX + ROBOT_USER, profile=Profile(name="Demo robot"))
_CONDITIONS_QUERY = """query RobotLook($id: ID!) {
  location(id: $id) { name current { pressure windGust } }
}"""
_POST_MUTATION = """mutation RobotPost($text: String!, $id: ID!) {
  createPost(text: $text, locationId: $id) { id }
}"""


async def keep_posting(connections: Connections, url: str, storms: StormSchedule) -> None:
    """Posts twice about each storm: when it is scheduled, and when it reaches full strength."""
    # For each location: the start of the storm in the last post, and whether that storm was at its peak.
    last_posted: dict[str, tuple[int, bool]] = {}
    async with aiohttp.ClientSession(url) as session:
        while True:
            for location_id in storms.location_ids:
                start, now = storms.latest_start(location_id), clock.now()
                stage = (start, now > start + STORM_RISE_DURATION + 2 * clock.SECOND)
                if now < start + STORM_DURATION and last_posted.get(location_id) != stage:
                    await _post_report(connections, session, location_id, is_at_peak=stage[1])
                    last_posted[location_id] = stage
            await asyncio.sleep(1)


async def _post_report(
    connections: Connections, session: aiohttp.ClientSession, location_id: str, is_at_peak: bool
) -> None:
    send = partial(execute, connections, session, _ROBOT_CLAIMS)
    location = (await send(_CONDITIONS_QUERY, id=location_id))["location"]
    text = f"A #simulated #storm is on its way to {location['name']}. Watch the #pressure."
    if is_at_peak and (current := location["current"]):
        text = (
            f"The #simulated #storm has reached {location['name']}: "
            f"#gusts of {current['windGust']:.0f} m/s at {current['pressure']:.0f} hPa."
        )
    await send(_POST_MUTATION, id=location_id, text=text)
