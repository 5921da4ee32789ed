"""The events of official weather warnings, the topic that carries them, and the codes of warning zones.

A bulletin is one message from a weather service, such as the US National Weather Service (NWS). A zone is an
area that the service refers to by a code, such as a county. The events are stored as JSON, so a field may be
added but never renamed or changed.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import ClassVar

import msgspec

from core.clock import Millis
from core.log.base import MAX_MESSAGE_BYTES, EventLog, Message, Topic
from core.weather.alerts import EndReason, Severity

# Events are stored in groups of about this many. Each group is one database write, which on SQLite blocks the
# event loop.
GROUP_SIZE = 20
# The hard limit on a group's size.
MAX_GROUP_SIZE = 100

# Starts the key of an area that has no zone code. No zone code starts with it.
SHAPE_KEY_PREFIX = "#"

_ZONE_CODE = re.compile(r"[A-Z0-9][A-Z0-9:._-]{0,63}")
_NWS_ZONE = re.compile(r"[A-Z]{2}Z\d{3}")


class HazardArea(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """One of a hazard's areas, which an all-clear can end without the others."""

    keys: tuple[str, ...]
    """The area's zone codes or, if it has none, a hash of its shapes."""
    polygons: int
    """How many of the hazard's polygons belong to the area. They are in the order of the areas."""
    circles: int


class AllClear(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """A MeteoAlarm message that some areas face no danger of one type. Its period may be empty."""

    awareness_type: str | None
    keys: tuple[str, ...]
    """The keys of its areas, as in `HazardArea`."""
    sent_at: Millis
    starts_at: Millis
    ends_at: Millis | None = None


class Hazard(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """One danger that a bulletin warns of, with its text, period and area."""

    event: str
    """The issuer's name for the hazard, such as "Flood Warning"."""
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
    touched_zones: tuple[str, ...] | None = None
    """The other zones that are listed for the hazard. None in a bulletin stored without this field."""
    awareness_type: str | None = None
    """MeteoAlarm's number for the type of danger, such as "3" for thunderstorms."""
    areas: tuple[HazardArea, ...] = ()
    """Set only with `awareness_type`."""
    cleared: tuple[tuple[str, Millis], ...] = ()
    """When all-clears end the hazard, by area key. It is set in the store, as they arrive."""


class Bulletin(msgspec.Struct, frozen=True, omit_defaults=True, tag="bulletin", gc=False):
    """One message about a warning: the original, an update or a cancellation."""

    noun: ClassVar[str] = "warning"
    """The word for a bulletin in text that is shown to the user."""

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
    all_clears: tuple[AllClear, ...] = ()

    @property
    def sender(self) -> str:
        return self.id.partition(",")[0]

    @property
    def is_all_clear(self) -> bool:
        """Whether the bulletin has only all-clears, which end no more than their own type and areas."""
        return bool(self.all_clears) and not self.hazards

    def zones_named_for(self, hazard: Hazard) -> set[str]:
        """Returns the zones that one of the bulletin's hazards covers in whole or in part."""
        if hazard.touched_zones is None and len(self.hazards) == 1:
            return set(self.zones)
        return {*hazard.zones, *(hazard.touched_zones or ())}

    def is_past(self, now: Millis) -> bool:
        """Returns whether all of the bulletin's hazards have ended. A cancellation is never past."""
        return not self.ending and all(
            hazard.ends_at is not None and hazard.ends_at <= now for hazard in self.hazards
        )


class Withdrawal(msgspec.Struct, frozen=True, tag="withdrawal", gc=False):
    """Reports that a bulletin has disappeared from its feed. The bulletin is active again if it reappears."""

    id: str
    """The bulletin's id."""


WarningEvent = Bulletin | Withdrawal

WARNINGS = Topic("warnings", msgspec.json.Decoder(list[WarningEvent]))


def split_into_groups(events: Iterable[WarningEvent]) -> Iterator[list[WarningEvent]]:
    """Splits the events into groups that are small enough for one database write.

    When an update splits a warning into several bulletins, those stay in one group, up to `MAX_GROUP_SIZE`.
    """
    group: list[WarningEvent] = []
    for _, siblings in groupby(events, _issue_key):
        group += siblings
        if len(group) >= GROUP_SIZE:
            yield from (
                group[start : start + MAX_GROUP_SIZE] for start in range(0, len(group), MAX_GROUP_SIZE)
            )
            group = []
    if group:
        yield group


def to_messages(events: Iterable[WarningEvent]) -> list[Message]:
    """Encodes the events newest first, so no alert is raised for a warning that another of them cancels."""
    groups = split_into_groups(sorted(events, key=_issue_key, reverse=True))
    # Any bulletin may affect any other, so all messages share one key and thus one partition.
    return [message for group in groups for message in WARNINGS.messages(WARNINGS.name, group)]


async def append_warning_events(
    log: EventLog, events: Iterable[WarningEvent], timeout_seconds: float
) -> None:
    """Appends the events about a megabyte at a time, so that readings never wait long to be written."""
    batch, size = list[Message](), 0
    for message in to_messages(events):
        batch.append(message)
        if (size := size + len(message.value)) >= MAX_MESSAGE_BYTES:
            await log.append(batch, timeout_seconds)
            batch, size = [], 0
    if batch:
        await log.append(batch, timeout_seconds)


def _issue_key(event: WarningEvent) -> tuple[Millis, str]:
    """Returns a key that is the same for the bulletins of one warning that were issued together."""
    if isinstance(event, Withdrawal):
        return 0, event.id
    return event.sent_at, event.series or min(event.references, default=event.id)


def zone_code(text: str) -> str | None:
    """Normalizes the code of a warning zone, or returns None if it is not valid."""
    code = text.strip().upper()
    return code if _ZONE_CODE.fullmatch(code) else None


def qualify_zone_code(code: str, fire: bool) -> str:
    """Prefixes an NWS zone code with its type.

    NWS numbers fire zones and forecast zones independently, so the same code can mean two different areas.
    """
    return f"{'FIRE' if fire else 'FORECAST'}:{code}" if _NWS_ZONE.fullmatch(code) else code
