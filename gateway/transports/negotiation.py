"""Chooses the media type of a GraphQL response from the Accept header, following RFC 9110."""

import msgspec

JSON = "application/json"
GRAPHQL_RESPONSE = "application/graphql-response+json"
EVENT_STREAM = "text/event-stream"
HTML = "text/html"

# If a wildcard accepts several of these types equally, the first one is chosen.
_OFFERED = (JSON, GRAPHQL_RESPONSE, EVENT_STREAM, HTML)


class AcceptedTypes(msgspec.Struct, frozen=True):
    page: bool
    """Whether the client prefers HTML to every other type, as a browser does when it navigates to the URL."""
    media_type: str | None
    """The best media type for the result of a query or a mutation, or None if the client accepts none."""
    stream: bool
    """Whether the client accepts an event stream, which a subscription requires."""


def negotiate(accept: str | None) -> AcceptedTypes:
    ranges = media_ranges(accept or "*/*")
    # A rank starts with the quality value, and a quality of 0 means that the type is not acceptable.
    ranks = {offer: rank for offer in _OFFERED if (rank := preference(offer, ranges))[0] > 0}
    best_first = sorted(ranks, key=ranks.__getitem__, reverse=True)
    return AcceptedTypes(
        page=best_first[:1] == [HTML],
        media_type=next((offer for offer in best_first if offer != HTML), None),
        stream=EVENT_STREAM in ranks,
    )


def media_ranges(accept: str) -> dict[str, tuple[float, int]]:
    """Returns each media range with its quality value and its position in the header."""
    ranges: dict[str, tuple[float, int]] = {}
    for position, item in enumerate(accept.lower().replace(" ", "").split(",")):
        media_range, *parameters = item.split(";")
        quality = next((parameter[2:] for parameter in parameters if parameter.startswith("q=")), "1")
        try:
            ranges.setdefault(media_range, (float(quality), position))
        except ValueError:
            continue
    return ranges


def preference(offer: str, ranges: dict[str, tuple[float, int]]) -> tuple[float, int, int]:
    """Returns an offered type's sort key: its quality, its specificity, and its position in the header."""
    for wildcards, media_range in enumerate((offer, f"{offer.partition('/')[0]}/*", "*/*")):
        if media_range in ranges:
            quality, position = ranges[media_range]
            return quality, -wildcards, -position
    return 0, 0, 0
