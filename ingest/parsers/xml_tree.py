"""Parses untrusted XML, with limits on size and depth."""

from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from core.errors import BadInputError

MAX_DEPTH = 32
MAX_ELEMENTS = 500_000


def parse_xml(body: bytes) -> Element:
    """Returns the root element. Namespaces are removed from element names."""
    builder, depth, count = TreeBuilder(), 0, 0

    def start(name: str, attributes: dict[str, str]) -> None:
        nonlocal depth, count
        depth, count = depth + 1, count + 1
        if depth > MAX_DEPTH or count > MAX_ELEMENTS:
            raise BadInputError(
                f"the XML is over {MAX_DEPTH} levels deep or has over {MAX_ELEMENTS:,} elements"
            )
        builder.start(name.rpartition(" ")[2], attributes)

    def end(name: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(name.rpartition(" ")[2])

    def reject_doctype(*_: object) -> None:
        # Without a DOCTYPE, a document cannot define entities that would be expanded or fetched.
        raise BadInputError("it has a DOCTYPE, which CAP never has; is it a web page?")

    parser = expat.ParserCreate(namespace_separator=" ")
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = builder.data, reject_doctype
    try:
        parser.Parse(body.lstrip(), True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise BadInputError(
            f"this is not XML in the encoding that it declares ({error}); use the document unchanged"
        ) from None
    return builder.close()


def child_text(element: Element, name: str) -> str:
    return element.findtext(name, "").strip()


def child_texts(element: Element, name: str) -> list[str]:
    return [content for child in element.iterfind(name) if (content := (child.text or "").strip())]


def name_value_pairs(element: Element, name: str) -> list[tuple[str, str]]:
    """Returns the `valueName` and `value` of each child element with this name."""
    return [(child_text(child, "valueName"), child_text(child, "value")) for child in element.iterfind(name)]
