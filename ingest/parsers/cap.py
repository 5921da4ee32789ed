"""Parses official warnings in the Common Alerting Protocol (CAP) 1.1 and 1.2, and feeds that link to them.

An `<alert>` has an `<info>` block for each hazard and language. Each `<info>` has `<area>` blocks, with
polygons, circles and the codes of zones, such as counties. A feed is in Atom or RSS.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

from core.errors import BadInputError
from core.weather.alerts import Severity
from ingest.parsers.bulletins import (
    Awareness,
    Envelope,
    HazardInfo,
    ParsedWarning,
    build_warning,
    check_size,
    is_fire_weather,
)
from ingest.parsers.cap_areas import AreaReader, Areas
from ingest.parsers.xml_tree import child_text, child_texts, name_value_pairs, parse_xml
from ingest.parsers.zone_names import merge_translations, name_zones

# MeteoAlarm's `awareness_level` reads "3; orange; Severe". Its members fill in `<severity>` inconsistently,
# so the level decides. Level 1, green, means no danger.
_LEVELS = {"1": "green", "2": "yellow", "3": "orange", "4": "red"}
_SEVERITY_BY_COLOUR = {"yellow": Severity.MODERATE, "orange": Severity.SEVERE, "red": Severity.EXTREME}
# Environment Canada ends a warning with an ordinary update, whose `Alert_Location_Status` is one of these.
_ENDED_STATUSES = ("ended", "cancelled", "transitioned_out")


class FeedLink(NamedTuple):
    """A feed entry's link to a CAP document."""

    url: str
    version: str
    """The entry's id and dates, which change when the document at the URL changes."""
    rank: int = 0
    """The rank of the severity that the entry states, or 0."""


def read_cap(body: bytes, languages: Sequence[str]) -> list[ParsedWarning]:
    """Parses every `<alert>` in a document, in the best available of the preferred `languages`."""
    check_size(body)
    root = parse_xml(body)
    if warnings := _parse_alerts(root, languages):
        return warnings
    if root.tag in ("feed", "rss"):
        raise BadInputError(
            "this is a list of CAP documents; give one of them, or put it in BAROGRAPH_CAP_FEEDS"
        )
    raise BadInputError(f"this is not CAP, since it has <{root.tag:.40}> and no <alert>; check the format")


def read_cap_feed(body: bytes, languages: Sequence[str]) -> tuple[list[ParsedWarning], list[FeedLink]]:
    """Returns the alerts that a feed contains, and its links to other CAP documents."""
    check_size(body)
    root = parse_xml(body)
    if root.tag not in ("alert", "feed", "rss"):
        raise BadInputError(f"<{root.tag:.40}> is not CAP, Atom or RSS")
    return _parse_alerts(root, languages), _feed_links(root)


def _parse_alerts(root: Element, languages: Sequence[str]) -> list[ParsedWarning]:
    """Parses the root if it is an `<alert>`, or else every `<alert>` below it."""
    warnings = []
    for number, alert in enumerate(root.iter("alert"), 1):
        try:
            warnings.append(_parse_alert(f"alert {number}", alert, languages))
        except BadInputError as error:
            warnings.append(ParsedWarning(f"alert {number}", None, [str(error)]))
    return warnings


def _parse_alert(position: str, alert: Element, languages: Sequence[str]) -> ParsedWarning:
    sender = child_text(alert, "sender")
    # A reference to an earlier alert is `sender,identifier,sent`, or only an identifier. Each becomes
    # (sender, identifier).
    reference_parts = (reference.split(",") for reference in child_text(alert, "references").split())
    references = [(parts[0], parts[1]) if len(parts) > 1 else (sender, parts[0]) for parts in reference_parts]
    names = ("identifier", "sent", "status", "msgType", "scope")
    identifier, sent, status, message_type, scope = (child_text(alert, name) for name in names)
    errors: list[str] = []
    # Translations of a hazard have the same area, so a language is chosen for each area. An area is included
    # even if it is described in none of the preferred languages.
    by_area: defaultdict[str, dict[str, list[HazardInfo]]] = defaultdict(dict)
    names_by_language: defaultdict[str, list[tuple[str, dict[str, str]]]] = defaultdict(list)
    reader = AreaReader(errors)
    for element in alert.iterfind("info"):
        info = _parse_info(element, areas := reader.read(element))
        language = child_text(element, "language").lower() or "en-us"
        area_key = repr((areas.digests, sorted(areas.named_zones)))
        by_area[area_key].setdefault(language, []).append(info)
        names_by_language[language] += [
            (info.sender_name or sender, name_zones(description, geocodes, is_fire_weather(info.vtec)))
            for description, geocodes in areas.described_zones
        ]
    best = _best_language(list(names_by_language), languages) if names_by_language else None
    zones = merge_translations(
        names
        for language in sorted(names_by_language, key=lambda language: language != best)
        for names in names_by_language[language]
    )
    infos = [
        info
        for translations in by_area.values()
        for info in translations[_best_language(list(translations), languages)]
    ]
    envelope = Envelope(sender, identifier, sent, status, message_type, scope, references)
    return build_warning(position, envelope, infos, list(dict.fromkeys(errors)), zones)


def _best_language(available: list[str], preferred: Sequence[str]) -> str:
    for preferred_language in map(str.lower, preferred):
        if preferred_language in available:
            return preferred_language
        for language in available:
            if language.partition("-")[0] == preferred_language.partition("-")[0]:
                return language
    return available[0]


def _parse_info(info: Element, areas: Areas) -> HazardInfo:
    parameters = name_value_pairs(info, "parameter")
    colour = _awareness_colour(dict(parameters).get("awareness_level", ""))
    # Only the number in "3; Thunderstorm" is reliable, because members spell the name differently.
    awareness_type = dict(parameters).get("awareness_type", "").partition(";")[0].strip()[:20]
    # The parameter's name includes its version, and the latest decides.
    statuses = sorted(pair for pair in parameters if pair[0].endswith(":Alert_Location_Status"))
    has_ended = areas.threat_has_ended or (bool(statuses) and statuses[-1][1].lower() in _ENDED_STATUSES)
    return HazardInfo(
        event=child_text(info, "event"),
        severity=_SEVERITY_BY_COLOUR.get(colour or "") or child_text(info, "severity"),
        urgency=child_text(info, "urgency"),
        responses=child_texts(info, "responseType"),
        headline=child_text(info, "headline"),
        description=child_text(info, "description"),
        instruction=child_text(info, "instruction"),
        sender_name=child_text(info, "senderName"),
        starts=child_text(info, "onset") or child_text(info, "effective"),
        # In messages of the US National Weather Service (NWS), `expires` is when the next message is due, not
        # when the hazard ends.
        ends=dict(parameters).get("eventEndingTime") or child_text(info, "expires"),
        area_description=areas.description,
        shapes=areas.shapes,
        covered_zones=areas.covered_zones,
        named_zones=areas.named_zones,
        # VTEC is the NWS code that identifies one warning across its messages.
        vtec=[value for name, value in parameters if name == "VTEC"],
        awareness=Awareness(awareness_type or None, colour == "green", tuple(areas.parts))
        if colour
        else None,
        has_ended=has_ended,
    )


def _awareness_colour(level: str) -> str | None:
    words = [word.strip().lower() for word in level.split(";")]
    return next((word for word in words if word in _LEVELS.values()), _LEVELS.get(words[0]))


def _feed_links(root: Element) -> list[FeedLink]:
    """Returns the links of an Atom or RSS feed, except those of entries that contain their alert inline."""
    links = []
    for entry in (*root.iterfind("entry"), *root.iterfind("channel/item")):
        link_elements = [element for element in entry if element.tag in ("link", "enclosure")]
        cap_links = [element for element in link_elements if "cap" in element.get("type", "")]
        plain_links = [
            element
            for element in link_elements
            if element.tag == "link" and element.get("rel", "alternate") == "alternate"
        ]
        urls = [
            element.get("href") or element.get("url") or (element.text or "").strip()
            for element in cap_links + plain_links
        ]
        if (url := next(filter(None, urls), None)) and entry.find(".//alert") is None:
            version = " ".join(
                [
                    *child_texts(entry, "id"),
                    *child_texts(entry, "guid"),
                    child_text(entry, "updated"),
                    child_text(entry, "pubDate"),
                ]
            )
            severity = Severity.__members__.get(child_text(entry, "severity").upper(), Severity.UNKNOWN)
            links.append(FeedLink(url, version, severity.rank))
    return links
