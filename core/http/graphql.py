"""Parses a GraphQL request from a POST's body or a GET's URL, following GraphQL over HTTP.

Both the gateway and the subgraphs use this module. It also defines the `Caller` of a subgraph fetch.
"""

from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl

import msgspec

from core.http.asgi import BodyTooLargeError, Headers, Receive, Scope, read_body
from core.security.identity import Identity

Json = dict[str, Any]

MAX_NESTING = 64
# The headers in which a gateway passes `Caller.address` and `Caller.elapsed` to a subgraph in another
# process.
ADDRESS_HEADER, ELAPSED_HEADER = "barograph-client-address", "barograph-elapsed-ms"
_MAX_URL_PARAMETERS = 64
_TOO_DEEP = f"The request's JSON is nested deeper than the limit of {MAX_NESTING} levels."


class Caller(msgspec.Struct, frozen=True):
    """What the gateway passes to a subgraph about the client on whose behalf it fetches."""

    headers: Mapping[str, str] = {}
    """The client's request headers that the gateway forwards."""
    identity: Identity | None = None
    """None for an anonymous client."""
    address: str = ""
    """The client's IP address, for rate limits. It is passed only to Barograph's own subgraphs."""
    elapsed: int = 0
    """For a subgraph in another process: the milliseconds that the gateway has already spent on
    the request.
    """

    @property
    def id(self) -> str:
        """The id of the signed-in user or partner, or the address of an anonymous client."""
        return self.identity.id if self.identity else self.address


class GraphQLRequest(msgspec.Struct, frozen=True, rename="camel"):
    query: str | None = None
    """None if the request refers to a persisted query instead."""
    operation_name: str | None = None
    variables: Json | None = None
    extensions: Json | None = None
    document_id: str | None = None
    doc_id: str | None = msgspec.field(default=None, name="doc_id")
    """Relay's name for `documentId`."""


class RejectedRequestError(Exception):
    """Rejects an HTTP request with a status code and headers, before any GraphQL is parsed."""

    def __init__(self, status: int, message: str, headers: Headers = ()) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers


class OverLimitError(RejectedRequestError):
    """The request is too large, too deeply nested, or sent too slowly."""


_decode_request = msgspec.json.Decoder(GraphQLRequest).decode


async def read_request(scope: Scope, receive: Receive, body_limit: int) -> GraphQLRequest:
    raw_request = await read_raw_request(
        scope, receive, dict(scope["headers"]).get(b"content-type"), body_limit
    )
    return decode_request(scope["method"], raw_request)


async def read_raw_request(
    scope: Scope, receive: Receive, content_type: bytes | None, body_limit: int
) -> bytes:
    """Returns the undecoded GraphQL request: the body of a POST, or the query string of a GET."""
    if scope["method"] == "POST":
        if content_type != b"application/json":
            _check_content_type((content_type or b"").decode("latin-1"))
        try:
            return await read_body(scope, receive, body_limit)
        except BodyTooLargeError as error:
            raise OverLimitError(413, str(error)) from None
    if scope["method"] != "GET":
        raise RejectedRequestError(405, "Send GraphQL by POST or GET.", [(b"allow", b"GET, POST")])
    query_string: bytes = scope["query_string"]
    return query_string


def decode_request(method: str, raw_request: bytes) -> GraphQLRequest:
    try:
        request = _decode_request(raw_request) if method == "POST" else _decode_query_string(raw_request)
        if request.query is None and not _refers_to_persisted_query(request):
            raise ValueError("it has no `query`, and does not refer to a persisted query")
    except RecursionError:
        raise OverLimitError(400, _TOO_DEEP) from None
    except (msgspec.DecodeError, ValueError) as error:
        message = f'This is not a GraphQL request: {error}. Send one such as {{"query": "{{ __typename }}"}}.'
        raise RejectedRequestError(400, message) from None
    check_nesting(request)
    return request


def check_nesting(request: GraphQLRequest) -> None:
    if _is_too_deep(request.variables) or _is_too_deep(request.extensions):
        raise OverLimitError(400, _TOO_DEEP)


def _refers_to_persisted_query(request: GraphQLRequest) -> bool:
    return bool(request.document_id or request.doc_id) or "persistedQuery" in (request.extensions or ())


def _check_content_type(content_type: str) -> None:
    media_type, *parameters = content_type.lower().replace(" ", "").replace('"', "").split(";")
    if media_type != "application/json":
        raise RejectedRequestError(415, "Send the request with Content-Type: application/json.")
    for parameter in parameters:
        if parameter.startswith("charset=") and parameter not in ("charset=utf-8", "charset=utf8"):
            raise RejectedRequestError(415, "Send the request in UTF-8.")


def _decode_query_string(query_string: bytes) -> GraphQLRequest:
    pairs = parse_qsl(query_string.decode(), errors="strict", max_num_fields=_MAX_URL_PARAMETERS)
    parameters: Json = dict(pairs)
    for name in ("variables", "extensions"):
        if name in parameters:
            try:
                parameters[name] = msgspec.json.decode(parameters[name])
            except msgspec.DecodeError as error:
                raise ValueError(f"`{name}`: {error}") from None
    return msgspec.convert(parameters, GraphQLRequest)


def _is_too_deep(value: Json | None) -> bool:
    if not value:
        return False
    level: list[Any] = [value]
    for _ in range(MAX_NESTING):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return False
    return True
