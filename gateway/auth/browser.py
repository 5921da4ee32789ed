"""Shared handling for the routes that a browser visits to sign in and out.

Each of these routes responds with a redirect, whose target must be a trusted URL.
"""

import logging
import re
from collections.abc import Awaitable, Callable
from string import punctuation
from typing import NamedTuple
from urllib.parse import quote

from core.errors import UnavailableError
from core.http.asgi import App, Headers, Receive, Scope, Send, header, respond, respond_problem
from core.http.graphql import RejectedRequestError
from core.settings import Settings
from gateway.auth import cookies, forms
from gateway.auth.failure_page import send_failure_page
from gateway.transports.negotiation import negotiate

MAX_RETURN_URL_LENGTH = 1000
_SAFE_IN_URL = punctuation.replace('"', "").replace("\\", "")
# Matches a path or an HTTP(S) URL. `origin` is empty for a path. Control characters and backslashes are not
# allowed: browsers remove the former and treat the latter as slashes, so either could redirect to another
# host.
_RETURN_URL = re.compile(r"(?P<origin>https?://[^/?#]+(?=[/?#]|$)|(?=/(?!/)))[^\\\x00-\x1f]*")

logger = logging.getLogger(__name__)


class Redirect(NamedTuple):
    url: str
    cookies: Headers


class FailedSignInError(RejectedRequestError):
    """`return_to` is the address at which the sign-in began, if it is known."""

    def __init__(self, reason: str, return_to: str | None) -> None:
        super().__init__(400, f"{reason} Start again at /auth/login.")
        self.reason = reason
        self.return_to = return_to


def route(method: str, handler: Callable[[Scope], Awaitable[Redirect]]) -> App:
    """Wraps a handler that returns a Redirect in an ASGI app."""

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            forms.require_method(scope, method)
            redirect = await handler(scope)
        except RejectedRequestError as error:
            await _send_error(scope, send, error)
        except UnavailableError as error:
            logger.warning("sign-in is unavailable: %s", error)
            detail = "Sign-in is temporarily unavailable. Try again shortly."
            await _send_error(scope, send, RejectedRequestError(503, detail, [forms.RETRY_SOON]))
        else:
            headers = [(b"location", redirect.url.encode()), forms.NO_STORE, *redirect.cookies]
            await respond(send, 303, b"", b"text/plain", headers)

    return app


async def _send_error(scope: Scope, send: Send, error: RejectedRequestError) -> None:
    """Sends a page to a browser that is signing in, and problem details to any other client."""
    headers = [forms.NO_STORE, *error.headers]
    if scope["path"].endswith("/logout") or not negotiate(header(scope, b"accept")).page:
        await respond_problem(send, error.status, str(error), headers)
    elif isinstance(error, FailedSignInError):
        await send_failure_page(send, error.status, error.reason, error.return_to, headers)
    else:
        await send_failure_page(send, error.status, str(error), None, headers)


def validate_return_url(return_to: str | None, settings: Settings) -> str:
    """Validates the `return_to` parameter, to prevent open redirects, and returns the URL to redirect to."""
    if return_to is None:
        return f"{settings.public_url or ''}/"
    match, url = _RETURN_URL.fullmatch(return_to), quote(return_to, _SAFE_IN_URL)
    if len(url) > MAX_RETURN_URL_LENGTH:
        raise RejectedRequestError(
            400, f"return_to is over the limit of {MAX_RETURN_URL_LENGTH:,} characters."
        )
    if not match or (match["origin"] and not cookies.is_trusted(match["origin"], settings)):
        raise RejectedRequestError(
            400, "return_to must be a path on this server, or an address at one of BAROGRAPH_CORS_ORIGINS."
        )
    return url


async def logout(settings: Settings, scope: Scope) -> Redirect:
    cookies.reject_cross_site(scope, settings)
    url = validate_return_url(forms.parse_parameters(scope["query_string"]).get("return_to"), settings)
    return Redirect(
        url, [cookies.set_cookie(cookies.cookie_name(cookies.SESSION_COOKIE, settings), "", 0, settings)]
    )


async def sign_in_not_configured(scope: Scope) -> Redirect:
    """Handles the sign-in routes when sign-in is not configured."""
    raise RejectedRequestError(
        404,
        "Sign-in is not set up. It needs BAROGRAPH_OIDC_ISSUER, BAROGRAPH_OIDC_CLIENT_ID "
        "and BAROGRAPH_PUBLIC_URL.",
    )
