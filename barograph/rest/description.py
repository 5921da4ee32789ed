"""The parts of /openapi.json that FastAPI cannot see: credentials, and the bare route for telemetry."""

import msgspec

from barograph.serving import problems
from barograph.serving.process import Process
from core.graphql_calls import Json
from core.weather.measurements import CUSTOM, KINDS, MAX_NAMES
from core.weather.validation import PUBLIC_NAMES, RANGES
from gateway.auth.cookies import SESSION

TELEMETRY = "/v1/telemetry"

_SCHEMES = {
    "accessToken": {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"},
    "session": {
        "type": "apiKey",
        "in": "cookie",
        "name": SESSION,
        "description": "From /auth/login. Where the public URL is https, its name begins with `__Host-`.",
    },
    "stationKey": {"type": "http", "scheme": "bearer", "description": "From `barograph station add`."},
}
_ACCEPTED = {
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
_REFUSALS = {
    400: "The body is not JSON, or Idempotency-Key is too long.",
    401: "The key is missing, unknown or revoked.",
    408: "The body came too slowly.",
    413: "The body is too large, or holds too many readings.",
    422: "An impossible value, an unknown name, too many names or a bad time. Nothing was stored.",
    429: "The station is over its rate limit.",
    503: "The event log is unreachable or backed up. Sending the readings again is safe.",
}


def complete(process: Process, document: Json) -> None:
    document["components"].setdefault("securitySchemes", {}).update(_SCHEMES)
    if TELEMETRY in process.routes:
        document["paths"][TELEMETRY] = {"post": _telemetry(document["components"]["schemas"])}


def _sensors() -> Json:
    kinds = [kind for kind in KINDS.values() if kind.name != CUSTOM]
    listed = ", ".join(f"`{kind.name}` ({kind.unit})" if kind.unit else f"`{kind.name}`" for kind in kinds)
    return {
        "type": ["object", "null"],
        "description": (
            f"Measurements by `KIND` or `KIND.CHANNEL`. The kinds are {listed}. `{CUSTOM}.NAME` is any "
            f"finite number. A station may use {MAX_NAMES} names in all. Null means not measured."
        ),
        "additionalProperties": {"type": ["number", "null"]},
        "maxProperties": MAX_NAMES,
    }


def _telemetry(schemas: Json) -> Json:
    from ingest.doors.telemetry_body import SentReading
    from ingest.intake import MAX_IDEMPOTENCY_KEY, MAX_READINGS

    (one,), components = msgspec.json.schema_components(
        [SentReading], ref_template="#/components/schemas/{name}"
    )
    for name, (low, high, unit) in RANGES.items():
        bounded = {"type": ["number", "null"], "minimum": low, "maximum": high, "description": unit}
        components["SentReading"]["properties"][PUBLIC_NAMES[name]] = bounded
    components["SentReading"]["properties"]["sensors"] = _sensors()
    schemas |= components
    many = {"type": "array", "items": one, "minItems": 1, "maxItems": MAX_READINGS}
    example = {"temperature": 4.2, "pressure": 1003.4, "sensors": {"soilMoisture.2": 31, "pm25": 8}}
    body = {"schema": {"oneOf": [one, many]}, "example": example}
    key = {"type": "string", "maxLength": MAX_IDEMPOTENCY_KEY}
    accepted = {
        "description": "The log holds them durably.",
        "content": {"application/json": {"schema": _ACCEPTED}},
    }
    return {
        "tags": ["stations"],
        "operationId": "send_readings",
        "summary": "Send a station's readings",
        "description": "`time` defaults to now, but is required in arrays and with `precipitation`.",
        "security": [{"stationKey": []}],
        "parameters": [{"name": "Idempotency-Key", "in": "header", "schema": key}],
        "requestBody": {"required": True, "content": {"application/json": body}},
        "responses": {"202": accepted, **problems.described(_REFUSALS)},
    }
