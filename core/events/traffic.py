"""The `requests` topic, whose events are counted to find trending API operations, locations and hashtags.

Events with the same id are counted only once.
"""

from collections.abc import Iterable
from enum import StrEnum

import msgspec

from core.clock import Millis
from core.log.base import Message, Topic

MAX_NAME_LENGTH = 200


class TrendKind(StrEnum):
    """What a counted name is: an operation's name, a location's id or a hashtag."""

    OPERATION = "operation"
    LOCATION = "location"
    TAG = "tag"


class Totals(msgspec.Struct, frozen=True, tag="totals"):
    """How many times each name occurred in the minute that contains `time`.

    A negative count withdraws an earlier one, such as that of a deleted post's hashtag.
    """

    id: str
    time: Millis
    kind: TrendKind
    counts: dict[str, int]


class CapturedRequest(msgspec.Struct, frozen=True, tag="request", omit_defaults=True):
    """A request that an external service received and reported. `status` and `caller` are only archived."""

    id: str
    time: Millis
    operation: str
    status: int | str | None = None
    caller: str | None = None


TrafficEvent = Totals | CapturedRequest

REQUESTS: Topic[TrafficEvent] = Topic("requests", msgspec.json.Decoder(list[TrafficEvent]))


def tag_messages(post_id: str, tags: Iterable[str], time: Millis, count: int = 1) -> list[Message]:
    """Builds the messages that count a post's hashtags at `time` or, with a `count` of -1, withdraw them.

    An event's id includes the time, so a hashtag that one edit removes and another restores counts again.
    """
    events = [Totals(f"{post_id}#{tag}@{time}{count:+}", time, TrendKind.TAG, {tag: count}) for tag in tags]
    return REQUESTS.messages(post_id, events)
