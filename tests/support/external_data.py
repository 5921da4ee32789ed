"""Locates real-world test data in `../shared`, next to the checkout. The data belongs to third parties, so it
is not committed.
"""

from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[3] / "shared"


def shared_path(name):
    """Returns the path of a data file, or skips the test if the file is absent."""
    path = SHARED / name
    if not path.exists():
        pytest.skip(f"outside data is absent: ../shared/{name}", allow_module_level=True)
    return path
