"""How far the workers are behind what the stations and others have sent."""

from typing import Self

import strawberry

from stores import lags
from subgraphs.shared.scalars import MAX_INT


@strawberry.type(description="What one consumer has yet to take from one topic of the event log.")
class ConsumerLag:
    consumer: str
    topic: str
    waiting: int = strawberry.field(description="In messages, each of up to 500 events.")
    overdue: int = strawberry.field(description="Those of them that have waited over a minute.")

    @classmethod
    def of(cls, one: lags.ConsumerLag) -> Self:
        waiting, overdue = (min(count, MAX_INT) for count in (one.lag.waiting, one.lag.overdue))
        return cls(consumer=one.consumer, topic=one.topic, waiting=waiting, overdue=overdue)
