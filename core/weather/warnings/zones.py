"""The codes of warning zones."""

import re

_ZONE_CODE = re.compile(r"[A-Z0-9][A-Z0-9:._-]{0,63}")
_NWS_ZONE = re.compile(r"[A-Z]{2}Z\d{3}")


def zone_code(text: str) -> str | None:
    """Normalizes the code of a warning zone, or returns None if it is not valid."""
    code = text.strip().upper()
    return code if _ZONE_CODE.fullmatch(code) else None


def qualified(code: str, fire: bool) -> str:
    """Prefixes an NWS zone code with its type.

    NWS numbers fire zones and forecast zones independently, so the same code can mean two different areas.
    """
    return f"{'FIRE' if fire else 'FORECAST'}:{code}" if _NWS_ZONE.fullmatch(code) else code
