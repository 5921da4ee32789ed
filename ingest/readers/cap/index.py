"""An Atom or RSS feed whose entries link to CAP documents."""

from typing import NamedTuple
from xml.etree.ElementTree import Element

from ingest.readers.cap.document import text, texts


class Link(NamedTuple):
    """A feed entry's link to a CAP document."""

    url: str
    version: str
    """The entry's id and dates, which change when the document at the URL changes."""


def links_in(root: Element) -> list[Link]:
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
                [*texts(entry, "id"), *texts(entry, "guid"), text(entry, "updated"), text(entry, "pubDate")]
            )
            links.append(Link(url, version))
    return links
