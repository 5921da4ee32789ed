from contextlib import aclosing

from gateway.subscriptions.plan import FieldTraits
from gateway.subscriptions.upstream import stream_responses


async def subscription_responses(engine, operation, caller):
    subscription = engine.subscribe(operation, {}, caller)
    async with aclosing(
        stream_responses(subscription, FieldTraits(), caller, None, lambda _: None)
    ) as responses:
        async for response, _ in responses:
            yield response
