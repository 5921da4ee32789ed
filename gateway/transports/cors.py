"""CORS middleware, which lets web pages at other origins call the API.

Starlette's middleware allows credentials for either all allowed origins or none. This one allows them only
for origins that are listed by name, and not for those that only match `*`.
"""

from collections.abc import Sequence

from core.http.asgi import App, Message, Receive, Scope, Send, respond_problem

_VARY = (b"vary", b"origin")
_EXPOSE_HEADERS = (
    b"access-control-expose-headers",
    b"content-disposition, etag, link, location, ratelimit, ratelimit-policy, retry-after, www-authenticate, "
    b"x-request-id",
)
_PREFLIGHT_HEADERS = (
    (b"access-control-allow-methods", b"GET, POST, PUT, DELETE"),
    (b"access-control-max-age", b"7200"),
    (b"vary", b"access-control-request-headers"),
)


def with_cors(app: App, origins: Sequence[str]) -> App:
    return _CorsMiddleware(app, origins) if origins else app


class _CorsMiddleware:
    def __init__(self, app: App, origins: Sequence[str]) -> None:
        self._app = app
        self._headers_by_origin = {
            origin.encode(): (
                *_headers_allowing_origin(origin.encode()),
                (b"access-control-allow-credentials", b"true"),
            )
            for origin in origins
            if origin != "*"
        }
        self._open_to_all = "*" in origins
        # A response to a disallowed origin also needs `Vary: origin`, or a CDN would serve it to an allowed
        # origin.
        self._default_headers = _headers_allowing_origin(b"*") if self._open_to_all else (_VARY,)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request_headers = dict(scope["headers"])
        origin = request_headers.get(b"origin", b"")
        cors_headers = self._headers_by_origin.get(origin, self._default_headers)
        if origin and scope["method"] == "OPTIONS" and b"access-control-request-method" in request_headers:
            if not self._open_to_all and origin not in self._headers_by_origin:
                return await respond_problem(
                    send, 403, "This origin is not in BAROGRAPH_CORS_ORIGINS.", cors_headers
                )
            headers = [*cors_headers, *_PREFLIGHT_HEADERS]
            if requested_headers := request_headers.get(b"access-control-request-headers"):
                headers.append((b"access-control-allow-headers", requested_headers))
            await send({"type": "http.response.start", "status": 204, "headers": headers})
            return await send({"type": "http.response.body", "body": b""})

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *cors_headers]
            await send(message)

        return await self._app(scope, receive, send_with_headers)


def _headers_allowing_origin(origin: bytes) -> tuple[tuple[bytes, bytes], ...]:
    return (b"access-control-allow-origin", origin), _EXPOSE_HEADERS, _VARY
