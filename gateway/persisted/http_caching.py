"""Builds the headers that tell browsers and CDNs how to cache the response to a GraphQL GET request."""

from collections.abc import Sequence
from hashlib import sha256

from core.http.asgi import Headers, Scope, header
from core.http.graphql import GraphQLRequest, Json
from core.security.identity import Identity
from gateway.persisted.documents import persisted_query_id

_VARY = ("accept", "authorization", "cookie")


def cache_headers(
    request: GraphQLRequest,
    identity: Identity | None,
    result: Json,
    body: bytes,
    max_age: int = 0,
    forwarded: Sequence[str] = (),
) -> Headers:
    """Returns the caching headers for a response. `max_age`, in seconds, applies only to a persisted query.

    `identity` is None for an anonymous caller. `forwarded` names the request headers that are passed on to
    subgraphs. The response may depend on them, so they are added to `Vary`.
    """
    if "errors" in result:
        return cache_headers_for_etag(None, identity, 0, forwarded)
    return cache_headers_for_etag(
        entity_tag(body), identity, max_age if max_age and persisted_query_id(request) else 0, forwarded
    )


def entity_tag(body: bytes) -> bytes:
    return b'"%s"' % sha256(body).hexdigest()[:32].encode()


def cache_headers_for_etag(
    etag: bytes | None, identity: Identity | None, max_age: int, forwarded: Sequence[str]
) -> Headers:
    """Returns the caching headers. `etag` is None for a response with errors, which must not be stored."""
    vary = (b"vary", ", ".join((*_VARY, *forwarded)).encode())
    if etag is None:
        return [(b"cache-control", b"no-store"), vary]
    if identity:
        control = b"private, no-cache"
    elif max_age:
        # Without must-revalidate, a cache that cannot reach the server may keep serving a stale response that
        # shows no weather alert.
        control = b"public, max-age=%d, must-revalidate" % max_age
    else:
        control = b"no-cache"
    return [(b"etag", etag), (b"cache-control", control), vary]


def is_unchanged(scope: Scope, headers: Headers) -> bool:
    """Whether the request's `If-None-Match` matches the ETag in `headers`.

    Weak tags match too, because a CDN that compresses a response makes its tag weak.
    """
    if_none_match, etag = header(scope, b"if-none-match"), dict(headers).get(b"etag")
    if not if_none_match or not etag:
        return False
    return any(tag.strip().removeprefix("W/") in ("*", etag.decode()) for tag in if_none_match.split(","))
