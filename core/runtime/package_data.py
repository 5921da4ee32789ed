"""Finds the data that is installed with Barograph: the `schema/` and `migrations/` folders.

In the repository they are top-level folders. The wheel puts them inside the `barograph` package, so that
they cannot overwrite other packages with those names, or be confused with a user's own folders.
"""

from pathlib import Path
from typing import Literal

import core

_ROOT = Path(core.__file__).parent.parent


def package_data(name: Literal["schema", "migrations"]) -> Path:
    installed = _ROOT / "barograph" / name
    return installed if installed.is_dir() else _ROOT / name
