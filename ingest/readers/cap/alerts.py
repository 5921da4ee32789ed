"""Reads `<alert>` elements, each in the language that suits best."""

from collections import defaultdict
from collections.abc import Sequence
from xml.etree.ElementTree import Element

from core.errors import BadInputError
from ingest.readers.bulletins import Envelope, Found, Info, interpret
from ingest.readers.cap.areas import AreaReader, Areas
from ingest.readers.cap.document import pairs, parse_xml, text, texts
from ingest.readers.cap.index import Link, links_in


def read_cap(body: bytes, languages: Sequence[str]) -> list[Found]:
    root = parse_xml(body)
    if found := _alerts_in(root, languages):
        return found
    if root.tag in ("feed", "rss"):
        raise BadInputError(
            "this is a list of CAP documents; give one of them, or put it in BAROGRAPH_CAP_FEEDS"
        )
    raise BadInputError(f"this is not CAP, since it has <{root.tag:.40}> and no <alert>; check the format")


def read_cap_feed(body: bytes, languages: Sequence[str]) -> tuple[list[Found], list[Link]]:
    """The alerts that it holds, and the documents that it only links to."""
    root = parse_xml(body)
    if root.tag not in ("alert", "feed", "rss"):
        raise BadInputError(f"<{root.tag:.40}> is not CAP, Atom or RSS")
    return _alerts_in(root, languages), links_in(root)


def _alerts_in(root: Element, languages: Sequence[str]) -> list[Found]:
    """The root itself, or those that a feed holds."""
    found = []
    for number, alert in enumerate(root.iter("alert"), 1):
        try:
            found.append(_read(f"alert {number}", alert, languages))
        except BadInputError as error:
            found.append(Found(f"alert {number}", None, [str(error)]))
    return found


def _read(place: str, alert: Element, languages: Sequence[str]) -> Found:
    sender = text(alert, "sender")
    written = (one.split(",") for one in text(alert, "references").split())
    references = [(parts[0], parts[1]) if len(parts) > 1 else (sender, parts[0]) for parts in written]
    names = ("identifier", "sent", "status", "msgType", "scope")
    identifier, sent, status, kind, scope = (text(alert, name) for name in names)
    faults: list[str] = []
    # Translations share an area. One that is described in no preferred language is still warned.
    by_area: defaultdict[str, dict[str, list[Info]]] = defaultdict(dict)
    reader = AreaReader(faults)
    for element in alert.iterfind("info"):
        info = _info(element, areas := reader.read(element))
        area = repr((areas.digests, sorted(areas.named_zones)))
        by_area[area].setdefault(text(element, "language").lower() or "en-us", []).append(info)
    infos = [info for versions in by_area.values() for info in versions[_best(list(versions), languages)]]
    envelope = Envelope(sender, identifier, sent, status, kind, scope, references)
    return interpret(place, envelope, infos, list(dict.fromkeys(faults)))


def _best(offered: list[str], preferred: Sequence[str]) -> str:
    for wish in map(str.lower, preferred):
        if wish in offered:
            return wish
        for language in offered:
            if language.partition("-")[0] == wish.partition("-")[0]:
                return language
    return offered[0]


def _info(info: Element, areas: Areas) -> Info:
    parameters = pairs(info, "parameter")
    return Info(
        event=text(info, "event"),
        severity=text(info, "severity"),
        urgency=text(info, "urgency"),
        responses=texts(info, "responseType"),
        headline=text(info, "headline"),
        description=text(info, "description"),
        instruction=text(info, "instruction"),
        sender_name=text(info, "senderName"),
        starts=text(info, "onset") or text(info, "effective"),
        # NWS's `expires` is when the next bulletin is due.
        ends=dict(parameters).get("eventEndingTime") or text(info, "expires"),
        area_description=areas.description,
        shapes=areas.shapes,
        covered_zones=areas.covered_zones,
        named_zones=areas.named_zones,
        vtec=[value for name, value in parameters if name == "VTEC"],
    )
