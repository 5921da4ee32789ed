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
    """Parses every `<alert>` in a document, in the best available of the preferred `languages`."""
    root = parse_xml(body)
    if warnings := _parse_alerts(root, languages):
        return warnings
    if root.tag in ("feed", "rss"):
        raise BadInputError(
            "this is a list of CAP documents; give one of them, or put it in BAROGRAPH_CAP_FEEDS"
        )
    raise BadInputError(f"this is not CAP, since it has <{root.tag:.40}> and no <alert>; check the format")


def read_cap_feed(body: bytes, languages: Sequence[str]) -> tuple[list[Found], list[Link]]:
    """Returns the alerts that a feed contains, and its links to other CAP documents."""
    root = parse_xml(body)
    if root.tag not in ("alert", "feed", "rss"):
        raise BadInputError(f"<{root.tag:.40}> is not CAP, Atom or RSS")
    return _parse_alerts(root, languages), links_in(root)


def _parse_alerts(root: Element, languages: Sequence[str]) -> list[Found]:
    """Parses the root if it is an `<alert>`, or else every `<alert>` below it."""
    warnings = []
    for number, alert in enumerate(root.iter("alert"), 1):
        try:
            warnings.append(_parse_alert(f"alert {number}", alert, languages))
        except BadInputError as error:
            warnings.append(Found(f"alert {number}", None, [str(error)]))
    return warnings


def _parse_alert(position: str, alert: Element, languages: Sequence[str]) -> Found:
    sender = text(alert, "sender")
    reference_parts = (reference.split(",") for reference in text(alert, "references").split())
    references = [(parts[0], parts[1]) if len(parts) > 1 else (sender, parts[0]) for parts in reference_parts]
    names = ("identifier", "sent", "status", "msgType", "scope")
    identifier, sent, status, kind, scope = (text(alert, name) for name in names)
    faults: list[str] = []
    # Translations of a hazard have the same area, so a language is chosen for each area. An area is included
    # even if it is described in none of the preferred languages.
    by_area: defaultdict[str, dict[str, list[Info]]] = defaultdict(dict)
    reader = AreaReader(faults)
    for element in alert.iterfind("info"):
        info = _parse_info(element, areas := reader.read(element))
        area = repr((areas.digests, sorted(areas.named_zones)))
        by_area[area].setdefault(text(element, "language").lower() or "en-us", []).append(info)
    infos = [
        info
        for translations in by_area.values()
        for info in translations[_best_language(list(translations), languages)]
    ]
    envelope = Envelope(sender, identifier, sent, status, kind, scope, references)
    return interpret(position, envelope, infos, list(dict.fromkeys(faults)))


def _best_language(offered: list[str], preferred: Sequence[str]) -> str:
    for wanted in map(str.lower, preferred):
        if wanted in offered:
            return wanted
        for language in offered:
            if language.partition("-")[0] == wanted.partition("-")[0]:
                return language
    return offered[0]


def _parse_info(info: Element, areas: Areas) -> Info:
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
        # In NWS messages, `expires` is when the next bulletin is due, not when the hazard ends.
        ends=dict(parameters).get("eventEndingTime") or text(info, "expires"),
        area_description=areas.description,
        shapes=areas.shapes,
        covered_zones=areas.covered_zones,
        named_zones=areas.named_zones,
        vtec=[value for name, value in parameters if name == "VTEC"],
    )
