"""Formats the errors of FastAPI routes as problem details (RFC 9457), and describes them in OpenAPI."""

from collections.abc import Mapping
from http import HTTPMethod, HTTPStatus
from typing import Any

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.routing import Match

MEDIA_TYPE = "application/problem+json"
MAX_FIELD_ERRORS = 20

_FIELD_ERROR_SCHEMA = {
    "type": "object",
    "required": ["field", "detail"],
    "properties": {
        "field": {"type": ["string", "null"]},
        "item": {
            "type": "integer",
            "description": "In an upload of readings, the index of the invalid one, counted from 0.",
        },
        "detail": {"type": "string"},
    },
}
SCHEMA = {
    "description": "Problem details, as in RFC 9457.",
    "type": "object",
    "required": ["title", "status", "detail"],
    "properties": {
        "title": {"type": "string"},
        "status": {"type": "integer"},
        "detail": {"type": "string", "description": "What was wrong, and what to do."},
        "code": {"type": "string", "description": "The code that GraphQL would return in `extensions.code`."},
        "errors": {"type": "array", "items": _FIELD_ERROR_SCHEMA},
    },
}
_RETRY_AFTER = {"description": "Seconds to wait.", "required": True, "schema": {"type": "integer"}}


def problem(
    status: int, detail: str, headers: Mapping[str, str] | None = None, **members: object
) -> JSONResponse:
    body = {"title": HTTPStatus(status).phrase, "status": status, "detail": detail, **members}
    return JSONResponse(body, status, headers, MEDIA_TYPE)


def openapi_responses(descriptions: Mapping[int, str]) -> dict[int | str, dict[str, Any]]:
    """Builds a route's OpenAPI `responses` from a description of each error status."""
    return {
        str(status): {
            "description": description,
            "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
            **({"headers": {"Retry-After": _RETRY_AFTER}} if status in (429, 503) else {}),
        }
        for status, description in descriptions.items()
    }


async def handle_http_error(request: Request, error: HTTPException) -> JSONResponse:
    if error.status_code == 405:
        allowed = ", ".join(method for method in HTTPMethod if _allows_method(request, method))
        return problem(405, f"This route allows only {allowed}.", {"allow": allowed})
    if error.status_code == 404 and error.detail == HTTPStatus.NOT_FOUND.phrase:
        return problem(404, "There is no such route; /openapi.json lists them.")
    return problem(error.status_code, error.detail, error.headers)


def _allows_method(request: Request, method: str) -> bool:
    # We test each method, because Starlette's own Allow header covers only the first route with this path.
    scope = {"type": "http", "path": request.scope["path"], "method": method, "headers": []}
    return any(route.matches(dict(scope))[0] is Match.FULL for route in request.app.routes)


async def handle_validation_error(request: Request, error: RequestValidationError) -> JSONResponse:
    errors = [
        # `loc` starts with the part of the request, such as `query`, which is omitted if a field name
        # follows.
        {"field": ".".join(map(str, item["loc"][1:] or item["loc"]))[:80], "detail": item["msg"]}
        for item in error.errors()[:MAX_FIELD_ERRORS]
    ]
    detail = "; ".join(f"`{item['field']}`: {item['detail']}" for item in errors)
    return problem(422, f"{detail}.", code="BAD_USER_INPUT", errors=errors)


async def handle_unexpected_error(request: Request, error: Exception) -> JSONResponse:
    """Starlette re-raises the error after sending this response, so the server still logs it."""
    return problem(500, "Internal server error.", code="INTERNAL_SERVER_ERROR")
