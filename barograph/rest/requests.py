"""The REST routes for request statistics, which only operators (administrators) may use.

Other services report the requests that they served to `POST /v1/requests`; these are called captured
requests. `GET /v1/requests/top` ranks their operations together with the gateway's own.
"""

from secrets import token_hex
from typing import Annotated, Literal

from fastapi import Body, Depends, Query, Request, Response
from pydantic import AwareDatetime, BeforeValidator, ConfigDict, Field, StrictInt, field_validator
from pydantic_core import PydanticCustomError

from barograph.rest.graph_client import Graph
from barograph.rest.models import RestModel, selection_set
from barograph.rest.routing import as_json, graph_router
from core import clock
from core.clock import DAY, MINUTE
from core.errors import UnavailableError
from core.events.traffic import MAX_NAME_LENGTH, REQUESTS, CapturedRequest
from core.log.base import EventLog
from core.security.identity import OPERATOR_SCOPE
from gateway.errors import ErrorCode, RequestError

MAX_REQUESTS = 5_000
MAX_BODY_BYTES = 4 * 2**20
MAX_DAYS_BACK = 30
MAX_MINUTES_AHEAD = 10

BoundedText = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH, pattern=r"^[^\x00]*$")]


class ServedRequest(RestModel):
    model_config = ConfigDict(extra="forbid")

    request_id: BoundedText = Field(description="Each id is counted once, however often it is sent.")
    operation: BoundedText
    status: Annotated[StrictInt, Field(ge=0, le=999)] | BoundedText | None = None
    caller: BoundedText | None = None
    time: AwareDatetime | None = Field(
        None, description=f"Defaults to now. It may be at most {MAX_DAYS_BACK} days in the past."
    )

    @field_validator("time", mode="before")
    @classmethod
    def _require_time_string(cls, time: object) -> object:
        # Numbers are rejected because they could mean either seconds or milliseconds.
        if time is not None and not (isinstance(time, str) and ":" in time):
            raise PydanticCustomError("time", "Write it as in 2026-03-01T12:00:00Z")
        return time

    @field_validator("time")
    @classmethod
    def _require_recent_time(cls, time: AwareDatetime | None) -> AwareDatetime | None:
        age = clock.now() - clock.to_millis(time) if time else 0
        if age > MAX_DAYS_BACK * DAY:
            raise PydanticCustomError(
                "time", f"It is more than {MAX_DAYS_BACK} days back, which is too old; omit that request"
            )
        if age < -MAX_MINUTES_AHEAD * MINUTE:
            message = (
                f"It is more than {MAX_MINUTES_AHEAD} minutes ahead; check the sender's clock and UTC offset"
            )
            raise PydanticCustomError("time", message)
        return time


class Accepted(RestModel):
    accepted: int


class Trend(RestModel):
    name: str
    count: int


def _as_list(body: object) -> object:
    if isinstance(body, list) and len(body) > MAX_REQUESTS:
        raise PydanticCustomError("size", f"Send at most {MAX_REQUESTS:,} requests at a time")
    return body if isinstance(body, list) else [body]


async def _require_operator(graph: Graph) -> None:
    """Captured requests go straight to the event log, so no subgraph checks the caller for this route.

    `graph` is this request's client for the GraphQL gateway, and holds the caller's identity.
    """
    if graph.identity is None:
        raise RequestError.with_code(
            ErrorCode.UNAUTHENTICATED, "Sign in, or send `Authorization: Bearer TOKEN`."
        )
    # A partner (a third-party API client) is never an operator, even if its token has that scope.
    if graph.identity.is_partner or not graph.identity.is_operator:
        raise RequestError.with_code(
            ErrorCode.FORBIDDEN, f"This is for operators, whose token has the scope `{OPERATOR_SCOPE}`."
        )


_OneOrMany = ServedRequest | Annotated[list[ServedRequest], Field(max_length=MAX_REQUESTS)]
Batch = Annotated[list[ServedRequest], BeforeValidator(_as_list, json_schema_input_type=_OneOrMany), Body()]
Unit = Literal["minutes", "hours", "days", "MINUTES", "HOURS", "DAYS"]

TOP_QUERY = f"""query RestTopRequests($k: Int!, $last: Window!) {{
    trendingOperations(k: $k, last: $last) {{ {selection_set(Trend)} }}
}}"""

router = graph_router("requests", signed_in=True, max_body_bytes=MAX_BODY_BYTES)


@router.post(
    "/requests",
    summary="Capture other services' requests",
    status_code=201,
    response_model=Accepted,
    dependencies=[Depends(_require_operator)],
)
async def capture(request: Request, body: Batch) -> Response:
    """Accepts one request or an array. If any is invalid, none is stored. Retrying is safe."""
    now = clock.now()
    events = [
        CapturedRequest(
            served.request_id,
            min(now, clock.to_millis(served.time)) if served.time else now,
            served.operation,
            served.status,
            served.caller,
        )
        for served in body
    ]
    log: EventLog = request.app.state.log
    try:
        # The random message key spreads the batches over the topic's partitions.
        await log.append(REQUESTS.messages(token_hex(4), events))
    except UnavailableError:
        message = "The event log cannot be reached. Send the requests again; none will be counted twice."
        raise RequestError.with_code(ErrorCode.SUBGRAPH_UNAVAILABLE, message) from None
    return as_json({"accepted": len(events)}, 201)


@router.get("/requests/top", summary="The busiest operations", response_model=list[Trend])
async def top(
    graph: Graph,
    k: Annotated[int, Query(ge=1, le=100)] = 10,
    length: Annotated[int, Query(ge=1, le=59, description="Up to 59 minutes, 23 hours or 30 days.")] = 1,
    unit: Unit = "hours",
) -> Response:
    """Counts both the gateway's own and the captured requests. Sorted by highest count, then by name."""
    return as_json(
        await graph.execute(
            TOP_QUERY, "trendingOperations", k=k, last={"length": length, "unit": unit.upper()}
        )
    )
