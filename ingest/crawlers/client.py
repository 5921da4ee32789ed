"""The HTTP client that requests data from weather providers.

It limits each response's size and duration, and extracts the response's caching and retry headers.
"""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from http import HTTPStatus
from importlib.metadata import version
from urllib.parse import quote, quote_plus

import aiohttp
from yarl import URL

from core.clock import DAY, SECOND, Millis
from core.http.proxies import proxy_for
from core.http.responses import read_at_most
from stores.demand import Problem
from stores.providers import MAX_ERROR_LENGTH

RESPONSE_TIMEOUT_SECONDS = 30.0
MAX_RESPONSE_BYTES = 8 * 1024 * 1024
MAX_REDIRECTS = 3
# Waits from `Expires` and `Retry-After` are capped, so that a wrong header cannot stop a crawler permanently.
MAX_WAIT = DAY


@dataclass(frozen=True)
class Response:
    """The result of a request, whether it succeeded or failed."""

    status: int | None
    """None if no complete response arrived."""
    body: bytes = b""
    error: str | None = None
    affects_all_locations: bool = False
    """The provider rejected us or is unreachable, so a request for any other location would fail too."""
    expires_in: Millis = 0
    """The time until the response expires, according to its `Expires` header."""
    retry_after: Millis = 0
    last_modified: str | None = None
    etag: str | None = None
    just_modified: bool = False
    """`Last-Modified` is the second in which the response was sent, so it may not reveal the next change."""

    @property
    def may_be_an_outage(self) -> bool:
        return self.status is None or self.status >= HTTPStatus.INTERNAL_SERVER_ERROR

    @property
    def problem(self) -> Problem:
        """What clients are told if the request failed."""
        return Problem.OVER_QUOTA if self.status == HTTPStatus.TOO_MANY_REQUESTS else Problem.PROVIDER_FAILING


def open_session(contact: str) -> aiohttp.ClientSession:
    """`contact` goes into the User-Agent header, so that a provider can reach whoever runs this server."""
    headers = {
        "User-Agent": f"Barograph/{version('barograph')} {contact}".strip(),
        "Accept-Encoding": "gzip, deflate",
    }
    return aiohttp.ClientSession(headers=headers, cookie_jar=aiohttp.DummyCookieJar())


async def fetch_url(
    session: aiohttp.ClientSession,
    url: str,
    query: Mapping[str, str],
    headers: Mapping[str, str],
    now: Millis,
    max_bytes: int | None = None,
    redirects: bool = True,
    seconds: float | None = None,
) -> Response:
    """Sends a GET request. A failure is returned in the response's `error`, not raised."""
    max_bytes, seconds = max_bytes or MAX_RESPONSE_BYTES, seconds or RESPONSE_TIMEOUT_SECONDS
    try:
        async with (
            asyncio.timeout(seconds),
            # aiohttp fails when it reaches `max_redirects`, so one is added.
            session.get(
                url,
                params=query,
                headers=headers,
                allow_redirects=redirects,
                max_redirects=MAX_REDIRECTS + 1,
                proxy=proxy_for(url),
            ) as response,
        ):
            if (body := await read_at_most(response, max_bytes)) is None:
                return Response(None, error=f"the response is larger than {max_bytes >> 20} MiB")
            return _build_response(response.status, response.headers, body, now)
    except TimeoutError:
        return Response(None, error=f"no whole reply within {seconds:g} s")
    except aiohttp.ClientConnectorError as error:
        return Response(None, error=str(error), affects_all_locations=True)
    except aiohttp.ClientHttpProxyError as error:
        return Response(
            None, error=f"the proxy responded with HTTP {error.status}", affects_all_locations=True
        )
    except aiohttp.ClientError as error:
        # The error's text is left out because it may contain the URL, and so an API key.
        return Response(None, error=f"the response broke off or was not HTTP ({type(error).__name__})")


def one_line(text: str) -> str:
    """Reduces a provider's text to one short line that is safe to print and to store in Postgres."""
    return " ".join("".join(char if char.isprintable() else " " for char in text).split())[:MAX_ERROR_LENGTH]


def redact(text: str, key: str) -> str:
    """Like `one_line`, but also hides the API key, since an error page may quote the request's URL."""
    if key:
        as_sent = URL.build(query={"key": key}).raw_query_string.removeprefix("key=")
        for spelling in (as_sent, quote(key), quote_plus(key), key):
            text = text.replace(spelling, "[key]")
    return one_line(text)


def _build_response(status: int, headers: Mapping[str, str], body: bytes, now: Millis) -> Response:
    # Waits are measured from the provider's own `Date` header, so it does not matter if our clock differs.
    sent_at = _parse_http_date(headers.get("Date", "")) or now
    if status < HTTPStatus.MULTIPLE_CHOICES or status == HTTPStatus.NOT_MODIFIED:
        return Response(
            status,
            body,
            expires_in=_wait_until(headers.get("Expires", ""), sent_at),
            last_modified=_safe_validator(headers.get("Last-Modified", "")),
            etag=_safe_validator(headers.get("ETag", "")),
            just_modified=_parse_http_date(headers.get("Last-Modified", "")) == sent_at,
        )
    retry_after = headers.get("Retry-After", "")
    wait = (
        min(int(retry_after[:12]) * SECOND, MAX_WAIT)
        if retry_after.isdecimal()
        else _wait_until(retry_after, sent_at)
    )
    rejection_statuses = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.TOO_MANY_REQUESTS)
    error = f"HTTP {status} {body[:1000].decode(errors='replace')}"
    return Response(
        status, error=error, affects_all_locations=status in rejection_statuses or wait > 0, retry_after=wait
    )


def _safe_validator(value: str) -> str | None:
    """Returns an `ETag` or `Last-Modified` value if it is safe to send back in a request header."""
    return value if value and value.isascii() and value.isprintable() else None


def _wait_until(date: str, sent_at: Millis) -> Millis:
    return min(max(_parse_http_date(date) - sent_at, 0), MAX_WAIT)


def _parse_http_date(date: str) -> Millis:
    """Returns 0 for an invalid date, because HTTP treats an invalid `Expires` as a time in the past."""
    try:
        parts = parsedate_tz(date)
        return mktime_tz(parts) * SECOND if parts else 0
    except (ValueError, OverflowError):
        return 0
