"""The session cookie, and its protection against cross-site request forgery.

Browsers send cookies automatically, so every use of this one checks which site made the request.
"""

from urllib.parse import urlsplit

from starlette.requests import cookie_parser

from core.http.asgi import Scope, header
from core.http.graphql import RejectedRequestError
from core.settings import Settings

SESSION_COOKIE = "barograph_session"


def session_token(scope: Scope, settings: Settings) -> str | None:
    """Returns the token in the session cookie of a request or a WebSocket handshake, if there is one."""
    token = read_cookies(scope).get(cookie_name(SESSION_COOKIE, settings))
    if not token:
        return None
    reject_cross_site(scope, settings)
    return token


def reject_cross_site(scope: Scope, settings: Settings) -> None:
    """Raises a 403 error if the request comes from a site that is not trusted with the session cookie."""
    origin, site = header(scope, b"origin"), header(scope, b"sec-fetch-site")
    # A site of `none` means that the user made the request directly, for example from a bookmark.
    if site in ("same-origin", "none"):
        return
    if origin is not None:
        # If the server's public URL is not configured, the Host header stands in for it.
        is_same_host = not settings.public_url and origin.partition("://")[2] == header(scope, b"host")
        if is_same_host or is_trusted(origin, settings):
            return
    # There is no Origin header. Browsers send one with every WebSocket handshake and with every request that
    # can change data.
    elif site is None or _is_navigation(scope):
        return
    raise RejectedRequestError(
        403,
        "The sign-in cookie cannot be used from another site. "
        "Send a bearer token, or add the site to BAROGRAPH_CORS_ORIGINS.",
    )


def is_trusted(origin: str, settings: Settings) -> bool:
    """Whether pages at this origin may use a user's session.

    A `*` in the CORS origins opens public data to every site, but trusts no site with sessions.
    """
    if origin in ("*", "null"):
        return False
    return origin in settings.cors_origins or origin == origin_of(settings.public_url or "")


def origin_of(url: str) -> str | None:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}" if parts.scheme and parts.netloc else None


def read_cookies(scope: Scope) -> dict[str, str]:
    # HTTP/2 may send each cookie in a separate header.
    lines = [value for name, value in scope["headers"] if name == b"cookie"]
    return cookie_parser(b"; ".join(lines).decode("latin-1")) if lines else {}


def cookie_name(name: str, settings: Settings) -> str:
    # The `__Host-` prefix stops a sibling subdomain from setting its own session cookie for this host.
    return f"__Host-{name}" if _is_https(settings) else name


def set_cookie(name: str, value: str, seconds: int, settings: Settings) -> tuple[bytes, bytes]:
    secure = "; Secure" if _is_https(settings) else ""
    return (
        b"set-cookie",
        f"{name}={value}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=Lax{secure}".encode(),
    )


def _is_https(settings: Settings) -> bool:
    return (settings.public_url or "").startswith("https:")


def _is_navigation(scope: Scope) -> bool:
    """Whether this is a top-level GET navigation, such as the redirect back from the sign-in provider.

    It is safe, because it changes nothing and the other site cannot read the response.
    """
    return scope.get("method") == "GET" and header(scope, b"sec-fetch-dest") == "document"
