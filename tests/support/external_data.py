"""Locates third-party test data, which is not committed, in `../shared` next to the checkout."""

from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[3] / "shared"


def shared_path(name):
    """Returns the path of a data file, or skips the test if the file is absent."""
    path = SHARED / name
    if not path.exists():
        pytest.skip(f"external test data is missing: ../shared/{name}", allow_module_level=True)
    return path
