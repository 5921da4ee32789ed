"""The `changes` topic, which reports what data a write has changed.

Each message is a list of tags. A tag names one piece of data, such as `current:2643743` for the current
conditions at location 2643743. Consumers use tags to evict cached responses and to update derived data.
"""

from collections.abc import Iterable

import msgspec

from core.log.base import Message, Topic

CHANGES = Topic("changes", msgspec.json.Decoder(list[str]))
INVALIDATE_ALL_TAG = "everything:"
"""The tag that invalidates all cached data, for example after the database is restored from a backup."""


def tag(subject: str, key: str) -> str:
    return f"{subject}:{key}"


def change_messages(tags: Iterable[str]) -> list[Message]:
    """Builds the messages that report these tags as changed. The caller appends them to the event log."""
    distinct = sorted(set(tags))
    # The order of changes does not matter, so any key that spreads them over the partitions will do.
    return CHANGES.messages(distinct[0], distinct) if distinct else []
