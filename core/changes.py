"""The `changes` topic: tags that say what can now be read differently, such as `current:2643743`."""

from collections.abc import Iterable

import msgspec

from core.log.base import Message, Topic

CHANGES = Topic("changes", msgspec.json.Decoder(list[str]))
EVERYTHING = "everything:"
"""Nothing that was read earlier can be trusted, as after a restore of the database."""


def tag(subject: str, key: str) -> str:
    return f"{subject}:{key}"


def announce(tags: Iterable[str]) -> list[Message]:
    distinct = sorted(set(tags))
    # Changes need no order, so any key that spreads them over the partitions will do.
    return CHANGES.messages(distinct[0], distinct) if distinct else []
