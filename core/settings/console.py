"""Settings for the console, Barograph's web interface."""

import re
from typing import Annotated

from pydantic import BaseModel, Field, field_validator, model_validator

from core.settings.fields import check_dependencies

_EXAMPLE = "https://tile.openstreetmap.org/{z}/{x}/{y}.png"
_PLACEHOLDERS = ("{z}", "{x}", "{y}")
# The origin goes into the Content-Security-Policy header, so it must be nothing more than a host and a port.
_ORIGIN = re.compile(r"https?://[a-z0-9-]+(?:\.[a-z0-9-]+)*(?::(?P<port>[0-9]{1,5}))?(?=/)", re.I | re.ASCII)
_PATH_AND_QUERY = re.compile(r"[\w\-.~:/?@!$&'()*+,;=%]*", re.ASCII)
_OPENSTREETMAP_CREDIT = "© OpenStreetMap contributors (https://www.openstreetmap.org/copyright)"


class ConsoleSettings(BaseModel):
    map_tiles: Annotated[str, Field(max_length=2000)] = ""
    """The URL template of the map's raster tiles. Without it, the map shows only the built-in outlines."""
    map_attribution: Annotated[str, Field(max_length=500)] = ""
    """The credit that the tile provider requires."""

    @field_validator("map_tiles")
    @classmethod
    def _check_tiles(cls, url: str) -> str:
        if not url:
            return url
        if "{s}" in url:
            raise ValueError("replace {s} with one of the provider's subdomains, such as a")
        if not (origin := _ORIGIN.match(url)) or int(origin["port"] or 0) > 65_535:
            raise ValueError(
                "must start with http:// or https://, a host name or IPv4 address, an optional port and a "
                f"slash, as in {_EXAMPLE}"
            )
        if missing := [placeholder for placeholder in _PLACEHOLDERS if placeholder not in url]:
            raise ValueError(f"lacks {' and '.join(missing)}; write it like {_EXAMPLE}")
        if not _PATH_AND_QUERY.fullmatch(re.sub(r"\{[zxy]\}", "", url[origin.end() :])):
            raise ValueError(
                "may have no placeholder but {z}, {x} and {y}, and must percent-encode spaces and other "
                "special characters"
            )
        return url

    @model_validator(mode="after")
    def _check_attribution(self) -> "ConsoleSettings":
        check_dependencies(self, [("map_attribution", "map_tiles")])
        return self

    @property
    def map_tile_origin(self) -> str | None:
        origin = _ORIGIN.match(self.map_tiles)
        return origin[0].lower() if origin else None

    @property
    def map_tile_credit(self) -> str:
        """The attribution to show. OpenStreetMap's servers block a site that shows none."""
        is_openstreetmap = re.search(r"[/.]tile\.openstreetmap\.org$", self.map_tile_origin or "")
        return self.map_attribution or (_OPENSTREETMAP_CREDIT if is_openstreetmap else "")
