"""Composes subgraph schemas into a supergraph by running The Guild's `federation-composition` in Node.js.

The composer is installed with npm on first use, into the user's cache directory.
"""

import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

import msgspec
from platformdirs import user_cache_path

from core.errors import BarographError

_COMPOSER_VERSION = "0.27.0"
_GRAPHQL_VERSION = "16.15.0"
_SCRIPT = Path(__file__).with_name("compose.cjs")
_TIMEOUT_SECONDS = 300


class CompositionError(BarographError):
    """The subgraph schemas are invalid or conflict with each other."""

    def __init__(self, errors: list[str]) -> None:
        super().__init__("The subgraphs do not compose:" + "".join(f"\n- {error}" for error in errors))
        self.errors = errors


class ComposerUnavailableError(BarographError):
    """The composer could not be run, so it is unknown whether the subgraphs compose."""


class _ComposerOutput(msgspec.Struct, frozen=True):
    supergraph: str = ""
    errors: list[str] = []


def compose(subgraphs: Mapping[str, tuple[str, str]]) -> str:
    """Returns the supergraph's SDL, given each subgraph's SDL and URL by its name."""
    services = [{"name": name, "sdl": sdl, "url": url} for name, (sdl, url) in sorted(subgraphs.items())]
    command = [_find_program("node"), str(_SCRIPT), str(_installed_composer())]
    output = _run("run the composer", command, msgspec.json.encode(services))
    result = msgspec.json.decode(output, type=_ComposerOutput)
    if result.errors:
        raise CompositionError(result.errors)
    return "".join(f"{line.rstrip()}\n" for line in result.supergraph.strip().split("\n"))


def _installed_composer() -> Path:
    cache = user_cache_path("barograph", ensure_exists=True)
    folder = cache / f"composer-{_COMPOSER_VERSION}-graphql-{_GRAPHQL_VERSION}"
    if folder.exists():
        return folder
    # The install goes to a temporary folder that is renamed when complete, so an interrupted install is never
    # used.
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        staged = Path(scratch, "composer")
        staged.mkdir()
        packages = [f"@theguild/federation-composition@{_COMPOSER_VERSION}", f"graphql@{_GRAPHQL_VERSION}"]
        options = [
            "--prefix",
            str(staged),
            "--ignore-scripts",
            "--no-package-lock",
            "--no-audit",
            "--no-fund",
        ]
        _run("install the composer with npm", [_find_program("npm"), "install", *options, *packages])
        try:
            staged.rename(folder)
        except OSError:
            # Another process may have finished the same install first.
            if not folder.exists():
                raise
    return folder


def _find_program(program: str) -> str:
    path = shutil.which(program)
    if path is None:
        raise ComposerUnavailableError(
            f"Composing needs Node.js 18 or newer, and `{program}` is not on the PATH. "
            "Install it from https://nodejs.org. Serving does not need it."
        )
    return path


def _run(purpose: str, command: list[str], stdin: bytes = b"") -> bytes:
    try:
        process = subprocess.run(
            command, input=stdin, capture_output=True, timeout=_TIMEOUT_SECONDS, check=False
        )
    except subprocess.TimeoutExpired:
        raise ComposerUnavailableError(f"Could not {purpose} within {_TIMEOUT_SECONDS} seconds.") from None
    if process.returncode != 0:
        raise ComposerUnavailableError(
            f"Could not {purpose}: {process.stderr.decode(errors='replace').strip()}"
        )
    return process.stdout
