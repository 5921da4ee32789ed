"""Gives the demo's visitor an alert rule and a watched area, so that the alerts page has something to show.

It adds no channel, so the demo sends nothing outside unless the visitor asks for it.
"""

import aiohttp

from barograph.demo.api_client import execute
from barograph.demo.safety import VISITOR_USER
from core.connections import Connections
from core.security.identity import OPERATOR_SCOPE, USER_PREFIX, Profile
from gateway.auth.own_tokens import AccessClaims

VISITOR_CLAIMS = AccessClaims(USER_PREFIX + VISITOR_USER, OPERATOR_SCOPE, Profile(name="Demo visitor"))
_PROFILE_QUERY = "query VisitorProfile { me(create: false) { id } }"
# The area overlaps one of the simulated warnings at sea, so it always has an alert.
_EXAMPLES_MUTATION = """mutation VisitorExamples {
  createAlertRule(input: { name: "Gale", stationId: "demo-miami", measurement: "windGust", above: 17 }) { id }
  watchArea(input: { name: "Mid-Atlantic", near: { latitude: 47, longitude: -24, radiusKm: 400 } }) { id }
}"""


async def add_examples(connections: Connections, url: str) -> None:
    """Does nothing if the visitor has an account already, because they may have deleted the examples."""
    async with aiohttp.ClientSession(url) as session:
        if not (await execute(connections, session, VISITOR_CLAIMS, _PROFILE_QUERY))["me"]:
            await execute(connections, session, VISITOR_CLAIMS, _EXAMPLES_MUTATION)
