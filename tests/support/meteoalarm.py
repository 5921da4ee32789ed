"""Builds CAP messages as MeteoAlarm's members publish them. Periods are in hours from `NOW`."""

from core.clock import HOUR, MINUTE, rfc3339
from ingest.parsers.cap import read_cap
from tests.support.official_warnings import NOW

LEVELS = {"green": "1; Green; Minor", "yellow": "2; yellow; Moderate", "red": "4; red; Extreme"}


def pair(element, name, value):
    return f"<{element}><valueName>{name}</valueName><value>{value}</value></{element}>"


def area(name, *codes, shape="", scheme="EMMA_ID"):
    geocodes = "".join(pair("geocode", scheme, code) for code in codes)
    return f"<area><areaDesc>{name}</areaDesc>{shape}{geocodes}</area>"


def info(colour, areas, period=(-1, 6), awareness_type="3; Thunderstorm", language="en-GB"):
    """`areas` is XML, or zone codes separated by spaces."""
    if not areas.startswith("<"):
        areas = "".join(area(f"Zone {code}", code) for code in areas.split())
    onset, expires = (rfc3339(NOW + hours * HOUR) for hours in period)
    return f"""<info><language>{language}</language><event>{colour}</event><severity>Moderate</severity>
    <onset>{onset}</onset><expires>{expires}</expires><senderName>Met Office</senderName>
    {pair("parameter", "awareness_level", LEVELS[colour])}
    {pair("parameter", "awareness_type", awareness_type)}{areas}</info>"""


def message(id, *infos, minute=0, refs=(), sender="office"):
    references = " ".join(f"{sender},{reference},{rfc3339(NOW)}" for reference in refs)
    return f"""<alert xmlns="urn:oasis:names:tc:emergency:cap:1.2"><identifier>{id}</identifier>
    <sender>{sender}</sender><sent>{rfc3339(NOW - HOUR + minute * MINUTE)}</sent><status>Actual</status>
    <msgType>{"Update" if refs else "Alert"}</msgType><references>{references}</references>
    {"".join(infos)}</alert>""".encode()


def parsed(*args, **kwargs):
    return read_cap(message(*args, **kwargs), ["en"])
