"""Barograph works when it is installed from its wheel, with no checkout available."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from core.settings import Settings
from tests.support.deployment import Deployment, open_client
from tests.system import buoy

ROOT = Path(__file__).parents[2]
UV = (sys.executable, "-m", "uv")

pytestmark = pytest.mark.timeout(400)


def run(*command, **options):
    result = subprocess.run([str(part) for part in command], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    """A new virtual environment with Barograph's wheel and PyPI's `schema` package, whose name is the same as
    that of our `schema/` folder.
    """
    folder = tmp_path_factory.mktemp("installed")
    run(*UV, "build", "--wheel", "--out-dir", folder, ROOT)
    run(*UV, "venv", "--python", sys.executable, folder / "venv")
    [wheel] = folder.glob("*.whl")
    run(*UV, "pip", "install", "--python", folder / "venv", "schema==0.7.7")
    run(*UV, "pip", "install", "--python", folder / "venv", "-c", ROOT / "constraints.txt", wheel)
    return folder / "venv"


async def test_the_wheel_imports_and_serves_five_years_of_buoy_data(venv, tmp_path):
    buoy.year_file(2005)
    with Deployment(Settings(data=tmp_path / "data"), tmp_path, [venv / "bin/barograph"]) as deployment:
        deployment.start()
        async with open_client(deployment.url) as client:
            await buoy.import_and_check_five_years(deployment, client)
            for name in ("leaflet/leaflet.js", "world-atlas/countries-10m.json"):
                assert (await client.session.head(f"/console/vendor/{name}")).status == 200


def test_the_schema_package_from_pypi_still_works(venv, tmp_path):
    script = "from schema import Schema; print(Schema(int).validate(7))"
    assert run(venv / "bin/python", "-c", script, cwd=tmp_path) == "7\n"


@pytest.mark.parametrize("installation", ["wheel", "checkout"])
def test_nothing_is_imported_from_the_working_folder(installation, venv, tmp_path):
    decoys = ["migrations/__init__.py", "migrations/env.py", "schema.py", "core/__init__.py", "typer.py"]
    for name in decoys:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"raise SystemExit('{name} was imported')\n")
    python = venv / "bin/python" if installation == "wheel" else sys.executable
    environment = {"PATH": os.environ["PATH"], "BAROGRAPH_DATA": str(tmp_path / "data")}
    environment["BAROGRAPH_MIN_POPULATION"] = "10000000"
    run(python, "-m", "barograph", "migrate", cwd=tmp_path, env=environment)
    assert (tmp_path / "data/barograph.sqlite").exists()
