"""Tests that the Docker build context, after .dockerignore is applied, builds a complete wheel."""

import re
import shutil
import subprocess
import sys
import tomllib
from zipfile import ZipFile

from tests.deploy.files import ROOT


def copy_build_context(folder):
    rules = [line for line in (ROOT / ".dockerignore").read_text().splitlines() if not line.startswith("#")]
    assert rules[0] == "*"
    ignored = shutil.ignore_patterns(*(rule.removeprefix("**/") for rule in rules if rule.startswith("**/")))
    for name in (rule.removeprefix("!") for rule in rules if rule.startswith("!")):
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, folder / name, ignore=ignored)
        else:
            (folder / name).parent.mkdir(exist_ok=True)
            shutil.copy(ROOT / name, folder / name)


def test_the_build_context_gives_a_wheel_with_every_file_of_every_package(tmp_path):
    copy_build_context(tmp_path)
    assert (tmp_path / "constraints.txt").exists()
    command = [sys.executable, "-m", "hatchling", "build", "--target", "wheel"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr

    [wheel] = (tmp_path / "dist").iterdir()
    with ZipFile(wheel) as archive:
        names = archive.namelist()
    assert not [name for name in names if name.startswith(("schema/", "migrations/"))]
    # These two folders are shipped inside the `barograph` package.
    packed = {re.sub(r"^barograph/(?=schema/|migrations/)", "", name) for name in names}
    build = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]
    folders = build["targets"]["wheel"]["only-include"]
    files = (path for name in folders for path in (ROOT / name).rglob("*"))
    needed = {
        path.relative_to(ROOT).as_posix()
        for path in files
        if path.is_file() and not {"__pycache__", "node_modules"} & set(path.parts)
    }
    assert {"barograph/console/static/index.html", "schema/supergraph.graphql", "migrations/env.py"} <= needed
    assert needed - packed == set()
