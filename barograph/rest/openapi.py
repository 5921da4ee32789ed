"""Adds to /openapi.json what FastAPI cannot derive by itself.

It adds the security schemes and `/v1/telemetry`. That route receives stations' readings, and is a plain ASGI
app rather than a FastAPI route.
"""

import msgspec

from barograph.serving import problems
from barograph.serving.process import Process
from core.http.graphql import Json
from core.weather.measurements import CUSTOM, MAX_MEASUREMENT_NAMES, MEASUREMENT_KINDS
from core.weather.validation import PUBLIC_NAMES, VALID_RANGES
from gateway.auth.cookies import SESSION_COOKIE

TELEMETRY_PATH = "/v1/telemetry"

_SECURITY_SCHEMES = {
    "accessToken": {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"},
    "session": {
        "type": "apiKey",
        "in": "cookie",
        "name": SESSION_COOKIE,
        "description": "From /auth/login. Where the public URL is https, its name begins with `__Host-`.",
    },
    "stationKey": {"type": "http", "scheme": "bearer", "description": "From `barograph station add`."},
}
_ACCEPTED_SCHEMA = {
    "type": "object",
    "required": ["accepted", "reportEvery"],
    "properties": {
        "accepted": {"type": "integer"},
        "reportEvery": {"type": "integer", "description": "Seconds until the next report is wanted."},
        "warnings": {
            "type": "array",
            "items": {"type": "string"},
            "description": "Absent if there are none.",
        },
    },
}
_TELEMETRY_ERRORS = {
    400: "The body is not JSON, or Idempotency-Key is too long.",
    401: "The key is missing, unknown or revoked.",
    408: "The body came too slowly.",
    413: "The body is too large, or holds too many readings.",
    422: "An impossible value, an unknown name, too many names or a bad time. Nothing was stored.",
    429: "The station is over its rate limit.",
    503: "The event log is unreachable or overloaded. Sending the readings again is safe.",
}


def extend_openapi(process: Process, document: Json) -> None:
    document["components"].setdefault("securitySchemes", {}).update(_SECURITY_SCHEMES)
    if TELEMETRY_PATH in process.routes:
        document["paths"][TELEMETRY_PATH] = {"post": _telemetry_operation(document["components"]["schemas"])}


def _sensors_schema() -> Json:
    """The schema of a reading's `sensors`: its measurements other than the standard weather fields.

    A kind is a type of measurement, such as `soilMoisture`, and a channel tells apart several sensors of one
    kind.
    """
    kinds = [kind for kind in MEASUREMENT_KINDS.values() if kind.name != CUSTOM]
    kind_list = ", ".join(f"`{kind.name}` ({kind.unit})" if kind.unit else f"`{kind.name}`" for kind in kinds)
    return {
        "type": ["object", "null"],
        "description": (
            f"Measurements by `KIND` or `KIND.CHANNEL`. The kinds are {kind_list}. `{CUSTOM}.NAME` is any "
            f"finite number. A station may use {MAX_MEASUREMENT_NAMES} names in all. Null means not measured."
        ),
        "additionalProperties": {"type": ["number", "null"]},
        "maxProperties": MAX_MEASUREMENT_NAMES,
    }


def _telemetry_operation(schemas: Json) -> Json:
    """Returns the OpenAPI operation for `/v1/telemetry`, and adds its component schemas to `schemas`."""
    from ingest.endpoints.telemetry import SentReading
    from ingest.intake import MAX_IDEMPOTENCY_KEY_LENGTH, MAX_READINGS

    (reading_schema,), components = msgspec.json.schema_components(
        [SentReading], ref_template="#/components/schemas/{name}"
    )
    for name, (low, high, unit) in VALID_RANGES.items():
        bounded = {"type": ["number", "null"], "minimum": low, "maximum": high, "description": unit}
        components["SentReading"]["properties"][PUBLIC_NAMES[name]] = bounded
    components["SentReading"]["properties"]["sensors"] = _sensors_schema()
    schemas |= components
    array_schema = {"type": "array", "items": reading_schema, "minItems": 1, "maxItems": MAX_READINGS}
    example = {"temperature": 4.2, "pressure": 1003.4, "sensors": {"soilMoisture.2": 31, "pm25": 8}}
    body = {"schema": {"oneOf": [reading_schema, array_schema]}, "example": example}
    key_schema = {"type": "string", "maxLength": MAX_IDEMPOTENCY_KEY_LENGTH}
    accepted = {
        "description": "The readings are stored durably in the event log.",
        "content": {"application/json": {"schema": _ACCEPTED_SCHEMA}},
    }
    return {
        "tags": ["stations"],
        "operationId": "send_readings",
        "summary": "Send a station's readings",
        "description": "`time` defaults to now, but is required in arrays and with `precipitation`.",
        "security": [{"stationKey": []}],
        "parameters": [{"name": "Idempotency-Key", "in": "header", "schema": key_schema}],
        "requestBody": {"required": True, "content": {"application/json": body}},
        "responses": {"202": accepted, **problems.openapi_responses(_TELEMETRY_ERRORS)},
    }
