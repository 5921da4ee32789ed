"""The Hatch build hook that adds the files from `npm_packages.py` to a wheel or an editable install."""

import runpy
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


# The number of type parameters differs between releases of Hatchling.
class NpmPackagesHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # Hatch loads this file by its path, so the files beside it cannot be imported.
        npm_packages = runpy.run_path(str(Path(self.root, "scripts", "npm_packages.py")))
        # The build continues without a package, because only one feature depends on each.
        for warning in npm_packages["install"](Path(self.root)):
            self.app.display_warning(warning)
        # Hatch leaves out the files that Git ignores, unless they are listed as artifacts.
        build_data["artifacts"] += [f"/{package.folder}/" for package in npm_packages["PACKAGES"]]
