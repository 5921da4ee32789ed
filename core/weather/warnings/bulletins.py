"""What issuers send, and the topic that carries it. It is stored as JSON, so fields may only be added."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import ClassVar

import msgspec

from core.clock import Millis
from core.log.base import MESSAGE_BYTES, EventLog, Message, Topic
from core.weather.alerts import EndReason, Severity

GROUP = 20
# A group is stored in one write, which holds up the event loop in the embedded mode.
LARGEST_GROUP = 100


class Hazard(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    event: str
    severity: Severity
    headline: str
    source: str
    starts_at: Millis
    ends_at: Millis | None = None
    description: str | None = None
    instruction: str | None = None
    area_description: str | None = None
    shapes: bytes = b""
    """Packed."""
    zones: tuple[str, ...] = ()
    """Those that it covers whole. One that a polygon only touches is not among them."""


class Bulletin(msgspec.Struct, frozen=True, omit_defaults=True, tag="bulletin", gc=False):
    """One message about a warning: the first, an update or a cancellation."""

    noun: ClassVar[str] = "warning"

    id: str
    """`sender,identifier`."""
    sent_at: Millis
    references: tuple[str, ...] = ()
    series: str | None = None
    """NWS's name for the whole warning, which joins bulletins that do not reference each other."""
    zones: tuple[str, ...] = ()
    """All that it names."""
    hazards: tuple[Hazard, ...] = ()
    ending: EndReason | None = None
    """Given for a cancellation, which has no hazards."""
    feed: str | None = None
    """The list of all active warnings that it was found in."""

    def is_past(self, now: Millis) -> bool:
        return not self.ending and all(one.ends_at is not None and one.ends_at <= now for one in self.hazards)


class Withdrawal(msgspec.Struct, frozen=True, tag="withdrawal", gc=False):
    """The bulletin has left its feed. It stands again if it comes back."""

    id: str


News = Bulletin | Withdrawal

WARNINGS = Topic("warnings", msgspec.json.Decoder(list[News]))


def in_groups(news: Iterable[News]) -> Iterator[list[News]]:
    """Small groups that keep together the pieces into which an update splits a warning."""
    group: list[News] = []
    for _, siblings in groupby(news, _issue):
        group += siblings
        if len(group) >= GROUP:
            yield from (group[at : at + LARGEST_GROUP] for at in range(0, len(group), LARGEST_GROUP))
            group = []
    if group:
        yield group


def to_messages(news: Iterable[News]) -> list[Message]:
    """Newest first, so that nothing is raised that the same file goes on to cancel."""
    groups = in_groups(sorted(news, key=_issue, reverse=True))
    # Any bulletin may bear on any other, so all share one key.
    return [message for group in groups for message in WARNINGS.messages(WARNINGS.name, group)]


async def append_news(log: EventLog, news: Iterable[News], seconds: float) -> None:
    """A megabyte at a time, so that no reading waits long for its turn to be written."""
    batch, size = list[Message](), 0
    for message in to_messages(news):
        batch.append(message)
        if (size := size + len(message.value)) >= MESSAGE_BYTES:
            await log.append(batch, seconds)
            batch, size = [], 0
    if batch:
        await log.append(batch, seconds)


def _issue(one: News) -> tuple[Millis, str]:
    if isinstance(one, Withdrawal):
        return 0, one.id
    return one.sent_at, one.series or min(one.references, default=one.id)
