"""Runs a GraphQL operation and yields its results as the frames of a server-sent event stream."""

from collections.abc import AsyncGenerator
from contextlib import AbstractContextManager

from core.http import sse
from core.http.graphql import GraphQLRequest
from gateway.admission import RequestContext
from gateway.service import GatewayService, PreparedOperation
from gateway.subgraphs.protocol import Json
from gateway.subscriptions.subscriber import TooSlowError
from gateway.subscriptions.upstream import UpstreamLostError
from gateway.transports.errors import graphql_errors

Frames = AsyncGenerator[bytes, None]


async def single_result_frames(result: Json) -> Frames:
    yield sse.result_frame(result) + sse.COMPLETE


async def query_frames(
    service: GatewayService, context: RequestContext, prepared: PreparedOperation, variables: Json | None
) -> Frames:
    yield sse.heartbeat_frame()
    yield sse.result_frame(await result_or_errors(service, context, prepared, variables))
    yield sse.COMPLETE


async def result_or_errors(
    service: GatewayService, context: RequestContext, prepared: PreparedOperation, variables: Json | None
) -> Json:
    try:
        return await service.execute(context, prepared, variables)
    except Exception as error:
        return {"errors": graphql_errors(error)}


async def subscription_frames(
    service: GatewayService,
    context: RequestContext,
    prepared: PreparedOperation,
    request: GraphQLRequest,
    last_event_id: str | None,
    memory_reservation: AbstractContextManager[None],
) -> Frames:
    """Yields a subscription's events.

    If the client falls too far behind, or the subgraph's stream is lost, the frames end without a `complete`
    event, which makes the client reconnect. `memory_reservation` counts the request's bytes against the limit
    that all open requests share.
    """
    try:
        with (
            service.connections.hold(context.caller_id),
            service.operations.hold(context.caller_id),
            memory_reservation,
        ):
            async with service.subscribe(context, prepared, request, last_event_id) as subscriber:
                # `subscriber.after` is the cursor just before the first event, from which the client can
                # resume.
                yield sse.heartbeat_frame(subscriber.after)
                async for event in subscriber:
                    yield event.frame
    except TooSlowError:
        return
    except Exception as error:
        yield sse.result_frame({"errors": graphql_errors(error)})
        if isinstance(error, UpstreamLostError):
            return
    yield sse.COMPLETE
