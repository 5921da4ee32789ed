"""The environment variables' prefix, and the field types and checks that groups of settings share."""

import re
from collections.abc import Iterable
from ipaddress import ip_network
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator
from pydantic_settings import NoDecode

PREFIX = "BAROGRAPH_"


def _split(value: object) -> object:
    # The id of a point, such as `geo:44.43,-110.59`, keeps its own comma.
    return re.findall(r"(?i)geo:[^,\s]*,[-+.0-9][^,\s]*|[^,\s]+", value) if isinstance(value, str) else value


def _check_networks(networks: list[str]) -> list[str]:
    for network in networks:
        try:
            ip_network(network, strict=False)
        except ValueError:
            raise ValueError(f"{network} is not an address or a network such as 10.0.0.0/8") from None
    return networks


def check_dependencies(settings: object, dependencies: Iterable[tuple[str, str]]) -> None:
    """Raises ValueError if the first setting of a pair is set and the second, which it requires, is not."""
    for name, required in dependencies:
        if getattr(settings, name) and not getattr(settings, required):
            raise ValueError(f"{PREFIX}{name.upper()} needs {PREFIX}{required.upper()} too")


Names = Annotated[list[str], NoDecode, BeforeValidator(_split)]
"""A list that is written with commas or spaces between its items."""
Networks = Annotated[Names, AfterValidator(_check_networks)]
