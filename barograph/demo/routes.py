"""The HTTP routes that the web interface uses in demo mode.

`/demo` lists the simulated storms, `/demo/storm` starts one, and `/demo/token` returns an administrator's
access token without any sign-in. In their JSON and parameters, `place` is a location's id.
"""

from collections.abc import Awaitable, Callable

import msgspec

from barograph.admin import tokens
from barograph.demo import safety
from barograph.demo.simulation import STORM_DURATION, StormSchedule
from barograph.demo.visitor import VISITOR_CLAIMS
from barograph.serving.process import Process
from core import clock
from core.connections import Connections
from core.errors import UnavailableError
from core.http.asgi import App, Receive, Scope, Send, respond, respond_problem
from core.http.graphql import RejectedRequestError
from gateway.auth import forms

TOKEN_SECONDS = 2 * 3600


def add_routes(
    process: Process, connections: Connections, storms: StormSchedule, read_only_reason: str | None
) -> None:
    """Adds the routes. With a `read_only_reason`, the two POST routes respond with 403 and that reason."""

    def require_interactive(scope: Scope) -> None:
        """Rejects the request if the demo is read-only, or if the request might not be from a local user."""
        if reason := read_only_reason or safety.non_local_reason(scope):
            raise RejectedRequestError(403, f"This demo can only be watched, because {reason}.")

    async def get_state(scope: Scope) -> object:
        starts = {location_id: storms.latest_start(location_id) for location_id in storms.location_ids}
        return {
            "places": storms.location_ids,
            "storms": [
                {
                    "place": location_id,
                    "startsAt": clock.rfc3339(start),
                    "endsAt": clock.rfc3339(start + STORM_DURATION),
                }
                for location_id, start in starts.items()
                if start + STORM_DURATION > clock.now()
            ],
            "isInteractive": not (read_only_reason or safety.non_local_reason(scope)),
        }

    async def start_storm(scope: Scope) -> object:
        require_interactive(scope)
        location_id = forms.parse_parameters(scope["query_string"]).get("place")
        if location_id not in storms.location_ids:
            raise RejectedRequestError(400, f"`place` must be one of {', '.join(storms.location_ids)}.")
        storms.schedule(location_id, clock.now())
        return await get_state(scope)

    async def sign_in(scope: Scope) -> object:
        require_interactive(scope)
        keyring = await tokens.load_keyring(connections)
        return {"token": keyring.access_token(VISITOR_CLAIMS, clock.now(), TOKEN_SECONDS)}

    process.routes["/demo"] = _route("GET", get_state)
    process.routes["/demo/storm"] = _route("POST", start_storm)
    process.routes["/demo/token"] = _route("POST", sign_in)


def _route(method: str, handler: Callable[[Scope], Awaitable[object]]) -> App:
    """Wraps a handler as an ASGI app that accepts one HTTP method and responds with JSON."""

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            forms.require_method(scope, method)
            body = msgspec.json.encode(await handler(scope))
        except RejectedRequestError as error:
            await respond_problem(send, error.status, str(error), error.headers)
        except UnavailableError:
            await respond_problem(send, 503, "The database is unavailable.", [forms.RETRY_SOON])
        else:
            await respond(send, 200, body, headers=[forms.NO_STORE])

    return app
