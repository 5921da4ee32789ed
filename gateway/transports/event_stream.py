"""Runs a GraphQL operation and yields its results as the frames of a server-sent event stream."""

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


async def only(result: Json) -> Frames:
    yield sse.answer_frame(result) + sse.COMPLETE


async def answered(service: Service, context: Visit, prepared: Prepared, variables: Json | None) -> Frames:
    yield sse.opening()
    yield sse.answer_frame(await answer_or_errors(service, context, prepared, variables))
    yield sse.COMPLETE


async def answer_or_errors(
    service: Service, context: Visit, prepared: Prepared, variables: Json | None
) -> Json:
    try:
        return await service.execute(context, prepared, variables)
    except Exception as error:
        return {"errors": errors_of(error)}


async def subscribed(
    service: Service,
    context: Visit,
    prepared: Prepared,
    request: GraphQLRequest,
    last_event_id: str | None,
    memory_reservation: AbstractContextManager[None],
) -> Frames:
    """Yields a subscription's events.

    If the client falls too far behind, or the subgraph's stream is lost, the frames end without a `complete`
    event, which makes the client reconnect.
    """
    try:
        with (
            service.connections.holding(context.who),
            service.operations.holding(context.who),
            memory_reservation,
        ):
            async with service.subscribe(context, prepared, request, last_event_id) as subscriber:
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
