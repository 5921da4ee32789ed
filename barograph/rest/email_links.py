"""The pages that the links in an e-mail open: one confirms the address, and one unsubscribes it.

Mail scanners follow links, so a GET only shows a button, and a POST makes the change. A mail program's
one-click unsubscribe (RFC 8058) is such a POST. The link's token is the only credential.
"""

from functools import partial
from html import escape
from typing import NamedTuple

from sqlalchemy import Connection

from barograph.serving.process import Process
from core import clock
from core.channels import email_links, urls
from core.channels.email_links import CONFIRMATION_HOURS, Action, Token
from core.connections import Connections
from core.errors import UnavailableError
from core.http.asgi import Receive, Scope, Send, respond, respond_problem
from core.rates.limiter import RateLimitedError, RateLimits
from gateway.auth import forms
from stores.deliveries import channels, endpoints
from stores.deliveries.endpoints import Endpoint, State

_HEADERS = [
    forms.NO_STORE,
    (b"referrer-policy", b"no-referrer"),
    (b"x-content-type-options", b"nosniff"),
    (
        b"content-security-policy",
        b"default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'",
    ),
]
_HTML = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<meta name="robots" content="noindex">
<title>{title} – Barograph</title>
<style>
  body {{ font: 1.1rem/1.5 system-ui, sans-serif; max-width: 34rem; margin: 4rem auto; padding: 0 1rem }}
  p {{ overflow-wrap: anywhere }}
  button {{ font: inherit; padding: 0.5rem 1.5rem }}
</style>
<main><h1>{title}</h1><p>{text}</p>{form}</main>
</html>
"""


class _Page(NamedTuple):
    title: str
    text: str
    button: str | None = None
    status: int = 200


_QUESTIONS = {
    Action.CONFIRM: _Page("Confirm your address", "Send weather alerts to {address}?", "Confirm"),
    Action.UNSUBSCRIBE: _Page("Unsubscribe", "Stop sending weather alerts to {address}?", "Unsubscribe"),
}
_RESULTS = {
    Action.CONFIRM: _Page("Address confirmed", "Weather alerts will be sent to {address}."),
    Action.UNSUBSCRIBE: _Page("Unsubscribed", "No more weather alerts will be sent to {address}."),
}
_INVALID = _Page(
    "This link is not valid",
    "Either it is incomplete, or its e-mail channel has been removed and sends no more alerts.",
    status=404,
)
_EXPIRED = _Page(
    "This link has expired",
    f"It was valid for {CONFIRMATION_HOURS} hours. Add the address again in Barograph to get another.",
    status=410,
)
_UNAVAILABLE = _Page("Barograph is unavailable", "Try again in a minute.", status=503)


def add_email_links(process: Process, connections: Connections, rates: RateLimits) -> None:
    for action in Action:
        process.routes[action.path] = partial(_serve, connections, rates, action)


async def _serve(
    connections: Connections, rates: RateLimits, action: Action, scope: Scope, _: Receive, send: Send
) -> None:
    if scope["method"] not in ("GET", "POST"):
        await respond_problem(send, 405, "Send this request by GET or POST.", [(b"allow", b"GET, POST")])
        return
    try:
        if rates.anonymous:
            await rates.anonymous.count(rates.addresses.for_request(scope))
        page = await _page(connections, action, scope)
    except RateLimitedError as error:
        await respond_problem(send, 429, str(error), error.headers)
        return
    except UnavailableError:
        page = _UNAVAILABLE
    form = f'<form method="post"><button>{page.button}</button></form>' if page.button else ""
    html = _HTML.format(title=page.title, text=escape(page.text), form=form)
    await respond(send, page.status, html.encode(), b"text/html; charset=utf-8", _HEADERS)


async def _page(connections: Connections, action: Action, scope: Scope) -> _Page:
    token = email_links.parse_token(forms.parse_parameters(scope["query_string"]).get("token", ""))
    channel = await connections.database.read(_signing_channel, action, token) if token else None
    if not (token and channel):
        return _INVALID
    if action == Action.CONFIRM and channel.state != State.UNCONFIRMED:
        page = _RESULTS[action]
    elif token.has_expired(clock.now()):
        page = _EXPIRED
    elif scope["method"] == "GET":
        page = _QUESTIONS[action]
    else:
        await connections.database.write(_apply, action, channel.id)
        page = _RESULTS[action]
    return page._replace(text=page.text.format(address=urls.parse_channel(channel.url).label))


def _signing_channel(connection: Connection, action: Action, token: Token) -> Endpoint | None:
    channel = endpoints.endpoints_by_ids(connection, [token.channel]).get(token.channel)
    # A webhook's owner knows its secret, and could sign a token with it.
    is_valid = channel and channel.channel == urls.EMAIL and token.is_signed_with(channel.secret, action)
    return channel if is_valid else None


def _apply(connection: Connection, action: Action, id: str) -> None:
    for channel in endpoints.lock_by_ids(connection, [id]):
        if action == Action.UNSUBSCRIBE:
            channels.reset(connection, channel, State.UNCONFIRMED, channels.UNSUBSCRIBED)
        elif channel.state == State.UNCONFIRMED:
            channels.reset(connection, channel, State.ACTIVE)
