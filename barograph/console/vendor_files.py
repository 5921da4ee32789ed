"""Reads the third-party browser files that the build has downloaded into `vendor/`.

They are large and only the map needs them, so they stay on disk, gzipped, and are read for each request.
"""

import re
from pathlib import Path

FOLDER = Path(__file__).with_name("vendor")
# The npm packages that the map needs. scripts/npm_packages.py downloads each into a folder of its name.
MAP_PACKAGES = ("leaflet", "topojson-client", "world-atlas")

_NAME = re.compile(r"[a-z-]{1,40}/[a-z0-9-][a-z0-9.-]{0,60}")


def missing_map_packages() -> list[str]:
    # The download writes `integrity.txt` last.
    return [name for name in MAP_PACKAGES if not (FOLDER / name / "integrity.txt").exists()]


def read_gzipped(name: str) -> bytes | None:
    """Returns the file with a name such as `leaflet/leaflet.js`, or None if there is none."""
    path = FOLDER / f"{name}.gz"
    return path.read_bytes() if _NAME.fullmatch(name) and path.is_file() else None
