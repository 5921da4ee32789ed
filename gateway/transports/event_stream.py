"""An operation's answers as the frames of an event stream."""

from collections.abc import AsyncGenerator
from contextlib import AbstractContextManager

from core import sse
from core.graphql_http import GraphQLRequest
from gateway.service import Prepared, Service, Visit
from gateway.subgraph import Json
from gateway.subscriptions.following import UpstreamLostError
from gateway.subscriptions.subscriber import TooSlowError
from gateway.transports.refusals import errors_of

Frames = AsyncGenerator[bytes, None]


async def only(answer: Json) -> Frames:
    yield sse.answer_frame(answer) + sse.COMPLETE


async def answered(service: Service, visit: Visit, prepared: Prepared, variables: Json | None) -> Frames:
    yield sse.opening()
    yield sse.answer_frame(await answer_or_errors(service, visit, prepared, variables))
    yield sse.COMPLETE


async def answer_or_errors(
    service: Service, visit: Visit, prepared: Prepared, variables: Json | None
) -> Json:
    try:
        return await service.execute(visit, prepared, variables)
    except Exception as error:
        return {"errors": errors_of(error)}


async def subscribed(
    service: Service,
    visit: Visit,
    prepared: Prepared,
    request: GraphQLRequest,
    last_event_id: str | None,
    memory: AbstractContextManager[None],
) -> Frames:
    """A stream that ends with no `complete` tells its client to connect again."""
    try:
        with service.connections.holding(visit.who), service.operations.holding(visit.who), memory:
            async with service.subscribe(visit, prepared, request, last_event_id) as subscriber:
                yield sse.opening(subscriber.after)
                async for event in subscriber:
                    yield event.frame
    except TooSlowError:
        return
    except Exception as error:
        yield sse.answer_frame({"errors": errors_of(error)})
        if isinstance(error, UpstreamLostError):
            return
    yield sse.COMPLETE
