"""The names that weather services give their warning zones."""

from typing import NamedTuple


class NamedZone(NamedTuple):
    """A zone as one message names it."""

    code: str
    names: tuple[str, ...]
    """The name to show, and then its translations."""
    source: str
    """The name of the issuer."""
