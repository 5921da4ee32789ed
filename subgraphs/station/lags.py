"""How far the workers are behind what the stations and others have sent."""

from typing import Self

import strawberry

from stores import lags
from subgraphs.shared.scalars import MAX_INT


@strawberry.type(
    description="How far one consumer (a background worker) is behind on one topic of the event log."
)
class ConsumerLag:
    consumer: str
    topic: str
    waiting: int = strawberry.field(
        description="The number of unprocessed messages. A message has up to 500 events."
    )
    overdue: int = strawberry.field(
        description="The number of unprocessed messages that are more than a minute old."
    )

    @classmethod
    def of(cls, record: lags.ConsumerLag) -> Self:
        waiting, overdue = (min(count, MAX_INT) for count in (record.lag.waiting, record.lag.overdue))
        return cls(consumer=record.consumer, topic=record.topic, waiting=waiting, overdue=overdue)
