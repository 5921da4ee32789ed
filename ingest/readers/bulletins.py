"""What the readers of official warnings have in common. NWS's JSON is CAP in another spelling."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec

from core.clock import Millis, to_millis
from core.errors import BadInputError
from core.weather.alerts import EndReason, Severity
from core.weather.warnings.bulletins import Bulletin, Hazard
from core.weather.warnings.shapes import ShapeCounter, Shapes, pack
from core.weather.warnings.zones import qualified, zone_code

# All of NWS's active warnings are about 3 MB on an ordinary day.
MAX_BYTES = 32 * 2**20
MAX_BULLETIN_BYTES = 900_000
MAX_ID = 400
MAX_REFERENCES = 1000
MAX_HAZARDS = 1000
MAX_LINE, MAX_TEXT = 1000, 20_000

_VTEC = re.compile(r"/([OTEX])\.([A-Z]{3})\.([A-Z]{4}\.[A-Z]{2}\.[A-Z]\.\d{4})\.")
_VTEC_ENDINGS = {"CAN": EndReason.CANCELLED, "UPG": EndReason.CANCELLED, "EXP": EndReason.EXPIRED}
_STATUSES = ("Actual", "Exercise", "System", "Test", "Draft")
_TYPES = ("Alert", "Update", "Cancel", "Ack", "Error")


class Found(NamedTuple):
    place: str
    bulletin: Bulletin | None
    faults: Sequence[str] = ()
    ignored: bool = False
    """It was read, and is no public warning."""


class Info(NamedTuple):
    """One hazard, as it is written. What is absent is empty."""

    event: str
    severity: str
    urgency: str
    responses: Sequence[str]
    headline: str
    description: str
    instruction: str
    sender_name: str
    starts: str
    ends: str
    area_description: str
    shapes: Shapes
    covered_zones: Sequence[str]
    named_zones: Sequence[str]
    vtec: Sequence[str]
    fire_zones: bool = False


class Envelope(NamedTuple):
    sender: str
    identifier: str
    sent: str
    status: str
    type: str
    scope: str
    references: Sequence[tuple[str, str]]


def check_size(body: bytes) -> None:
    if len(body) > MAX_BYTES:
        raise BadInputError(f"it is over {MAX_BYTES >> 20} MiB; give fewer warnings at once")


def interpret(place: str, envelope: Envelope, infos: Sequence[Info], faults: Sequence[str]) -> Found:
    status, kind = _one_of("status", envelope.status, _STATUSES), _one_of("type", envelope.type, _TYPES)
    codes = [match for info in infos for line in info.vtec for match in _VTEC.finditer(line)]
    is_drill = status != "Actual" or any(code[1] == "T" for code in codes)
    if is_drill or kind in ("Ack", "Error") or envelope.scope.lower() in ("private", "restricted"):
        return Found(place, None, ignored=True)
    if len(envelope.references) > MAX_REFERENCES:
        raise BadInputError(f"it has over {MAX_REFERENCES} references")
    sent_at = _instant("sent", envelope.sent)
    # An upgrade may name the event that ends beside the one that begins.
    code = min(codes, key=lambda one: one[2] in _VTEC_ENDINGS, default=None)
    ending = _VTEC_ENDINGS.get(code[2]) if code else None
    live = [] if ending or kind == "Cancel" else [info for info in infos if not _is_all_clear(info)]
    if not infos and kind != "Cancel":
        raise BadInputError("it has no <info>, and so warns of nothing")
    _check_hazards(live)
    hazards = tuple(_hazard(info, envelope.sender, sent_at) for info in live)
    bulletin = Bulletin(
        _id(envelope.sender, envelope.identifier),
        sent_at,
        tuple(sorted({_id(*reference) for reference in envelope.references})),
        code[3] if code else None,
        tuple(sorted({zone for info in infos for zone in _zones(info, info.named_zones)})),
        hazards,
        None if hazards else ending or EndReason.CANCELLED,
    )
    if len(msgspec.json.encode(bulletin)) > MAX_BULLETIN_BYTES:
        raise BadInputError(
            f"it is over {MAX_BULLETIN_BYTES:,} bytes even when packed; simplify its polygons"
        )
    if not all(hazard.shapes or hazard.zones for hazard in hazards):
        faults = [*faults, "a hazard has no polygon, circle or zone, and so reaches no location"]
    return Found(place, bulletin, faults)


def _check_hazards(infos: Sequence[Info]) -> None:
    """Each is matched by itself, so a shape counts as often as it is used."""
    if len(infos) > MAX_HAZARDS:
        raise BadInputError(f"it has over {MAX_HAZARDS:,} <info> blocks in one language; split the warning")
    counter = ShapeCounter()
    for polygons, circles in (info.shapes for info in infos):
        counter.add(len(ring) for outline, holes in polygons for ring in (outline, *holes))
        counter.add(0 for _ in circles)


def _hazard(info: Info, sender: str, sent_at: Millis) -> Hazard:
    event = _cut(info.event or info.headline, MAX_LINE)
    if not event:
        raise BadInputError("it names no event")
    return Hazard(
        event=event,
        severity=Severity.__members__.get(info.severity.strip().upper(), Severity.UNKNOWN),
        headline=_cut(info.headline, MAX_LINE) or event,
        source=_cut(info.sender_name, MAX_LINE) or sender,
        starts_at=_instant("the start", info.starts) if info.starts else sent_at,
        ends_at=_instant("the end", info.ends) if info.ends else None,
        description=_cut(info.description, MAX_TEXT),
        instruction=_cut(info.instruction, MAX_TEXT),
        area_description=_cut(info.area_description, MAX_TEXT),
        shapes=pack(info.shapes),
        zones=_zones(info, info.covered_zones),
    )


def _is_all_clear(info: Info) -> bool:
    return info.urgency.lower() == "past" or "allclear" in map(str.lower, info.responses)


def _zones(info: Info, written: Iterable[str]) -> tuple[str, ...]:
    fire = info.fire_zones or any(".FW." in line for line in info.vtec)
    codes = {code for one in written if (code := zone_code(one))}
    return tuple(sorted(codes | {qualified(code, fire) for code in codes}))


def _one_of(name: str, written: str, allowed: Sequence[str]) -> str:
    if (word := written.strip().capitalize()) not in allowed:
        raise BadInputError(f"its {name} is {written!r:.40}, and must be one of {', '.join(allowed)}")
    return word


def _id(sender: str, identifier: str) -> str:
    id = f"{sender.strip()},{identifier.strip()}"
    if not identifier.strip() or len(id) > MAX_ID or not id.isprintable():
        raise BadInputError(f"an identifier with its sender is one line of 1 to {MAX_ID} characters")
    return id


def _instant(name: str, written: str) -> Millis:
    try:
        moment = datetime.fromisoformat(written.strip())
        if moment.tzinfo and 1970 <= moment.year < 9999:
            return to_millis(moment)
    except ValueError:
        pass
    raise BadInputError(
        f"{name} is {written!r:.40}; write a time with its offset, as 2025-03-17T16:05:00-05:00"
    )


def _cut(text: str, longest: int) -> str | None:
    text = text.strip()
    return (text if len(text) <= longest else f"{text[: longest - 1]}…") or None
