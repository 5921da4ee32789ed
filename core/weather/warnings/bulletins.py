"""What issuers send, and the topic that carries it. It is stored as JSON, so fields may only be added."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import ClassVar

import msgspec

from core.clock import Millis
from core.log.base import MESSAGE_BYTES, EventLog, Message, Topic
from core.weather.alerts import EndReason, Severity

GROUP_SIZE = 20
# A group is stored in one database write, which blocks the event loop in embedded mode.
MAX_GROUP_SIZE = 100


class Hazard(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """One danger that a bulletin warns of, with its text, period and area."""

    event: str
    severity: Severity
    headline: str
    source: str
    """The name of the issuer."""
    starts_at: Millis
    ends_at: Millis | None = None
    description: str | None = None
    instruction: str | None = None
    area_description: str | None = None
    shapes: bytes = b""
    """The polygons and circles, encoded by `shapes.pack`. Empty if the hazard has none."""
    zones: tuple[str, ...] = ()
    """The zones that the hazard covers completely. A zone that a polygon only overlaps is not listed."""


class Bulletin(msgspec.Struct, frozen=True, omit_defaults=True, tag="bulletin", gc=False):
    """One message about a warning: the original, an update or a cancellation."""

    noun: ClassVar[str] = "warning"

    id: str
    """The message's `sender,identifier`, as the Common Alerting Protocol (CAP) defines them."""
    sent_at: Millis
    references: tuple[str, ...] = ()
    """The ids of the earlier bulletins that this one updates or cancels."""
    series: str | None = None
    """The NWS identifier of the whole warning. It links bulletins that do not reference each other."""
    zones: tuple[str, ...] = ()
    """Every zone that the bulletin mentions."""
    hazards: tuple[Hazard, ...] = ()
    ending: EndReason | None = None
    """Set only for a cancellation, which has no hazards."""
    feed: str | None = None
    """The feed (an issuer's list of all active warnings) in which a crawler found the bulletin."""

    def is_past(self, now: Millis) -> bool:
        return not self.ending and all(
            hazard.ends_at is not None and hazard.ends_at <= now for hazard in self.hazards
        )


class Withdrawal(msgspec.Struct, frozen=True, tag="withdrawal", gc=False):
    """Reports that a bulletin has disappeared from its feed. The bulletin is active again if it reappears."""

    id: str


News = Bulletin | Withdrawal

WARNINGS = Topic("warnings", msgspec.json.Decoder(list[News]))


def in_groups(events: Iterable[News]) -> Iterator[list[News]]:
    """Splits the events into small groups.

    When an update splits a warning into several bulletins, those stay in one group, up to `MAX_GROUP_SIZE`.
    """
    group: list[News] = []
    for _, siblings in groupby(events, _issue_key):
        group += siblings
        if len(group) >= GROUP_SIZE:
            yield from (
                group[start : start + MAX_GROUP_SIZE] for start in range(0, len(group), MAX_GROUP_SIZE)
            )
            group = []
    if group:
        yield group


def to_messages(events: Iterable[News]) -> list[Message]:
    """Encodes the events newest first, so no alert is raised for a warning that the same file cancels."""
    groups = in_groups(sorted(events, key=_issue_key, reverse=True))
    # Any bulletin may affect any other, so all messages share one key and thus one partition.
    return [message for group in groups for message in WARNINGS.messages(WARNINGS.name, group)]


async def append_news(log: EventLog, events: Iterable[News], seconds: float) -> None:
    """Appends the events about a megabyte at a time, so that readings never wait long to be written."""
    batch, size = list[Message](), 0
    for message in to_messages(events):
        batch.append(message)
        if (size := size + len(message.value)) >= MESSAGE_BYTES:
            await log.append(batch, seconds)
            batch, size = [], 0
    if batch:
        await log.append(batch, seconds)


def _issue_key(event: News) -> tuple[Millis, str]:
    """Returns a key that is the same for the bulletins of one warning that were issued together."""
    if isinstance(event, Withdrawal):
        return 0, event.id
    return event.sent_at, event.series or min(event.references, default=event.id)
