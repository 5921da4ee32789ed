"""Secrets that are generated on first use and stored in the data folder. No secret has a default value."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from core.settings import Settings


def stored_secret(folder: Path, name: str) -> str:
    path = folder / "keys" / name
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as temporary_file:
            temporary_file.write(secrets.token_urlsafe(32))
            temporary_file.flush()
            os.fsync(temporary_file.fileno())
            # A hard link never replaces an existing file, so processes that start at the same time all use
            # the secret that was linked first.
            with suppress(FileExistsError):
                path.hardlink_to(temporary_file.name)
    return path.read_text()


def internal_secret(settings: Settings) -> str:
    """Returns the secret that signs the gateway's calls to subgraphs."""
    if settings.internal_secret:
        return settings.internal_secret.get_secret_value()
    return stored_secret(settings.data, "internal")
