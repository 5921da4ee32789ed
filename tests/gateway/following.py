from contextlib import aclosing

from gateway.subscriptions.following import follow
from gateway.subscriptions.source import Traits


async def answers_to(engine, operation, caller):
    subscription = engine.subscribe(operation, {}, caller)
    async with aclosing(follow(subscription, Traits(), caller, None, lambda _: None)) as responses:
        async for response, _ in responses:
            yield response
