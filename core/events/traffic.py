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
    """How many times each name occurred in the minute that contains `time`."""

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


def tag_messages(post_id: str, tags: Iterable[str], time: Millis) -> list[Message]:
    """Builds the messages that count a post's hashtags.

    Each event's id combines the post and the hashtag, so sending them all again after an edit counts none
    twice.
    """
    events = [Totals(f"{post_id}#{tag}", time, TrendKind.TAG, {tag: 1}) for tag in tags]
    return REQUESTS.messages(post_id, events)
