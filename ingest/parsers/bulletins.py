"""Shared code for the parsers of official warnings.

The formats are Common Alerting Protocol (CAP) XML and the JSON of the US National Weather Service (NWS),
which has the same fields. Each parser extracts an `Envelope` and its `HazardInfo` blocks. `build_warning`
validates them and builds a bulletin, which is one message that issues, updates or cancels a warning.
"""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec

from core.clock import Millis, to_millis
from core.errors import BadInputError
from core.weather.alerts import EndReason, Severity
from core.weather.warnings.bulletins import (
    AllClear,
    Bulletin,
    Hazard,
    HazardArea,
    qualify_zone_code,
    zone_code,
)
from core.weather.warnings.shapes import ShapeCounter, Shapes, pack
from core.weather.warnings.zones import NamedZone

# On an ordinary day, all active NWS warnings together are about 3 MB.
MAX_DOCUMENT_BYTES = 32 * 2**20
MAX_BULLETIN_BYTES = 900_000
MAX_ID_LENGTH = 400
MAX_REFERENCES = 1000
MAX_HAZARDS = 1000
MAX_HEADLINE_LENGTH, MAX_TEXT_LENGTH = 1000, 20_000

# A VTEC (Valid Time Event Code) is how NWS tracks a warning across messages. Its product class is T for a
# test.
_VTEC = re.compile(
    r"/(?P<product_class>[OTEX])\.(?P<action>[A-Z]{3})\.(?P<event_id>[A-Z]{4}\.[A-Z]{2}\.[A-Z]\.\d{4})\."
)
# The actions that end a warning: cancelled, upgraded to another warning, and expired.
_VTEC_ENDINGS = {"CAN": EndReason.CANCELLED, "UPG": EndReason.CANCELLED, "EXP": EndReason.EXPIRED}
_STATUSES = ("Actual", "Exercise", "System", "Test", "Draft")
_MESSAGE_TYPES = ("Alert", "Update", "Cancel", "Ack", "Error")


class ParsedWarning(NamedTuple):
    """The result of parsing one warning message. `bulletin` is None if it is invalid or ignored."""

    position: str
    """Where the message is in its file, such as `alert 2`."""
    bulletin: Bulletin | None
    errors: Sequence[str] = ()
    ignored: bool = False
    """The message is not a public warning; for example, it is a test."""
    zones: Sequence[NamedZone] = ()
    """The zones that the message names."""


class Awareness(NamedTuple):
    """What MeteoAlarm adds to a hazard."""

    type: str | None
    is_green: bool
    areas: tuple[HazardArea, ...]


class HazardInfo(NamedTuple):
    """One hazard (a CAP `<info>` block) before validation. Missing fields are empty."""

    event: str
    severity: str
    urgency: str
    responses: Sequence[str]
    """The recommended types of action, such as `Shelter` or `AllClear`."""
    headline: str
    description: str
    instruction: str
    sender_name: str
    starts: str
    ends: str
    area_description: str
    shapes: Shapes
    covered_zones: Sequence[str]
    """The codes of the zones (predefined areas, such as counties) that the hazard applies to in full."""
    named_zones: Sequence[str]
    """All zones that the message lists, including those that its polygon only touches."""
    vtec: Sequence[str]
    """The Valid Time Event Codes, with which NWS tracks a warning across messages."""
    fire_zones: bool = False
    """Whether the zones are NWS fire weather zones, whose codes overlap with those of its forecast zones."""
    awareness: Awareness | None = None
    has_ended: bool = False
    """Whether Environment Canada's own parameters say that the hazard has ended in these areas."""


class Envelope(NamedTuple):
    """The fields of a message that are outside its `<info>` blocks, before validation."""

    sender: str
    identifier: str
    sent: str
    status: str
    type: str
    scope: str
    references: Sequence[tuple[str, str]]
    """The sender and identifier of each earlier message that this one updates or cancels."""


def check_size(body: bytes) -> None:
    if len(body) > MAX_DOCUMENT_BYTES:
        raise BadInputError(
            f"the document is over {MAX_DOCUMENT_BYTES >> 20} MiB; split it into smaller ones"
        )


def build_warning(
    position: str,
    envelope: Envelope,
    infos: Sequence[HazardInfo],
    errors: Sequence[str],
    zones: Sequence[NamedZone],
) -> ParsedWarning:
    """Validates a message and builds its bulletin. Raises BadInputError if the message is unusable.

    `errors` are the non-fatal problems that the parser has found so far.
    """
    status, message_type = (
        _parse_choice("status", envelope.status, _STATUSES),
        _parse_choice("type", envelope.type, _MESSAGE_TYPES),
    )
    vtec_codes = [match for info in infos for line in info.vtec for match in _VTEC.finditer(line)]
    is_drill = status != "Actual" or any(vtec["product_class"] == "T" for vtec in vtec_codes)
    if is_drill or message_type in ("Ack", "Error") or envelope.scope.lower() in ("private", "restricted"):
        return ParsedWarning(position, None, ignored=True)
    if len(envelope.references) > MAX_REFERENCES:
        raise BadInputError(f"it has over {MAX_REFERENCES} references")
    sent_at = _parse_time("sent", envelope.sent)
    # An upgrade may list both the event that ends and the event that begins. The one that begins is
    # preferred.
    vtec = min(vtec_codes, key=lambda candidate: candidate["action"] in _VTEC_ENDINGS, default=None)
    ending = _VTEC_ENDINGS.get(vtec["action"]) if vtec else None
    current_infos = [] if ending or message_type == "Cancel" else infos
    all_clears = [_all_clear(info, sent_at) for info in current_infos]
    active_infos = [
        info
        for info, all_clear in zip(current_infos, all_clears, strict=True)
        if not all_clear and not _has_ended(info)
    ]
    if not infos and message_type != "Cancel":
        raise BadInputError("it has no <info> block, so it describes no hazard")
    _check_hazards(active_infos)
    hazards = tuple(_build_hazard(info, envelope.sender, sent_at) for info in active_infos)
    named_zones = {zone for info in infos for zone in _zone_codes(info, info.named_zones)}
    # Each Canadian update lists every area still in effect, so one without any ends the whole warning.
    if not hazards and any(info.has_ended for info in infos):
        named_zones.clear()
    bulletin = Bulletin(
        _bulletin_id(envelope.sender, envelope.identifier),
        sent_at,
        tuple(sorted({_bulletin_id(*reference) for reference in envelope.references})),
        vtec["event_id"] if vtec else None,
        tuple(sorted(named_zones)),
        hazards,
        None if hazards else ending or EndReason.CANCELLED,
        all_clears=tuple(filter(None, all_clears)),
    )
    if len(msgspec.json.encode(bulletin)) > MAX_BULLETIN_BYTES:
        raise BadInputError(
            f"it is over {MAX_BULLETIN_BYTES:,} bytes even when packed; simplify its polygons"
        )
    if not all(hazard.shapes or hazard.zones for hazard in hazards):
        errors = [*errors, "a hazard has no polygon, circle or zone, so it applies to no location"]
    return ParsedWarning(position, bulletin, errors, zones=zones)


def _check_hazards(infos: Sequence[HazardInfo]) -> None:
    """Enforces the limits on the number of hazards, shapes and vertices.

    Each hazard is matched to locations separately, so a shape counts once for every hazard that uses it.
    """
    if len(infos) > MAX_HAZARDS:
        raise BadInputError(f"it has over {MAX_HAZARDS:,} <info> blocks in one language; split the warning")
    counter = ShapeCounter()
    for polygons, circles in (info.shapes for info in infos):
        counter.add(len(ring) for outline, holes in polygons for ring in (outline, *holes))
        counter.add(0 for _ in circles)  # A circle counts as a shape with no vertices.


def _build_hazard(info: HazardInfo, sender: str, sent_at: Millis) -> Hazard:
    event = _truncate(info.event or info.headline, MAX_HEADLINE_LENGTH)
    if not event:
        raise BadInputError("it names no event")
    starts_at, ends_at = _period(info, sent_at)
    zones = _zone_codes(info, info.covered_zones)
    return Hazard(
        event=event,
        severity=Severity.__members__.get(info.severity.strip().upper(), Severity.UNKNOWN),
        headline=_truncate(info.headline, MAX_HEADLINE_LENGTH) or event,
        source=_truncate(info.sender_name, MAX_HEADLINE_LENGTH) or sender,
        starts_at=starts_at,
        ends_at=ends_at,
        description=_truncate(info.description, MAX_TEXT_LENGTH),
        instruction=_truncate(info.instruction, MAX_TEXT_LENGTH),
        area_description=_truncate(info.area_description, MAX_TEXT_LENGTH),
        shapes=pack(info.shapes),
        zones=zones,
        touched_zones=tuple(sorted(set(_zone_codes(info, info.named_zones)).difference(zones))),
        awareness_type=info.awareness.type if info.awareness else None,
        areas=info.awareness.areas if info.awareness and info.awareness.type else (),
    )


def _period(info: HazardInfo, sent_at: Millis) -> tuple[Millis, Millis | None]:
    return (
        _parse_time("the start", info.starts) if info.starts else sent_at,
        _parse_time("the end", info.ends) if info.ends else None,
    )


def _all_clear(info: HazardInfo, sent_at: Millis) -> AllClear | None:
    """Returns the all-clear that a MeteoAlarm block amounts to, or None for any other block."""
    if not (awareness := info.awareness):
        return None
    starts_at, ends_at = _period(info, sent_at)
    # Météo-France also marks a calm day, or a superseded warning, with a period that is empty.
    is_empty = ends_at is not None and ends_at <= starts_at
    if not (awareness.is_green or is_empty):
        return None
    keys = tuple(sorted({key for area in awareness.areas for key in area.keys}))
    return AllClear(awareness.type, keys, sent_at, starts_at, ends_at)


def _has_ended(info: HazardInfo) -> bool:
    return info.has_ended or info.urgency.lower() == "past" or "allclear" in map(str.lower, info.responses)


def is_fire_weather(vtec: Iterable[str]) -> bool:
    return any(".FW." in line for line in vtec)


def _zone_codes(info: HazardInfo, raw_codes: Iterable[str]) -> tuple[str, ...]:
    """Returns the normalized zone codes. An NWS zone is also listed with a `FIRE:` or `FORECAST:` prefix."""
    is_fire_zone = info.fire_zones or is_fire_weather(info.vtec)
    codes = {code for raw_code in raw_codes if (code := zone_code(raw_code))}
    return tuple(sorted(codes | {qualify_zone_code(code, is_fire_zone) for code in codes}))


def _parse_choice(name: str, text: str, allowed: Sequence[str]) -> str:
    if (word := text.strip().capitalize()) not in allowed:
        raise BadInputError(f"its {name} is {text!r:.40}, and must be one of {', '.join(allowed)}")
    return word


def _bulletin_id(sender: str, identifier: str) -> str:
    id = f"{sender.strip()},{identifier.strip()}"
    if not identifier.strip() or len(id) > MAX_ID_LENGTH or not id.isprintable():
        raise BadInputError(
            f"an identifier and its sender must together be one line of 1 to {MAX_ID_LENGTH} characters"
        )
    return id


def _parse_time(name: str, text: str) -> Millis:
    try:
        timestamp = datetime.fromisoformat(text.strip())
        if timestamp.tzinfo and 1970 <= timestamp.year < 9999:
            return to_millis(timestamp)
    except ValueError:
        pass
    raise BadInputError(f"{name} is {text!r:.40}; write a time with its offset, as 2025-03-17T16:05:00-05:00")


def _truncate(text: str, max_length: int) -> str | None:
    text = text.strip()
    return (text if len(text) <= max_length else f"{text[: max_length - 1]}…") or None
