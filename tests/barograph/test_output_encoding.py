"""Commands print their results even if the locale cannot encode them."""

import subprocess

import pytest

from tests.support.deployment import BAROGRAPH, environment
from tests.support.fixtures import seeded_embedded_settings


@pytest.mark.parametrize(
    "locale",
    [{"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}, {"PYTHONIOENCODING": "ascii"}],
    ids=["C locale", "PYTHONIOENCODING"],
)
def test_commands_escape_what_an_ascii_locale_cannot_encode(tmp_path, locale):
    variables = environment(seeded_embedded_settings(tmp_path))
    variables.pop("PYTHONIOENCODING", None)
    file = tmp_path / "readings.csv"
    file.write_text("time,temperature\n2024-06-14T12:00:00Z,10\n")

    def run(*arguments, **overrides):
        result = subprocess.run([*BAROGRAPH, *arguments], env=variables | overrides, capture_output=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    run("station", "add", "garden", "--location", "EGLL", "--name", "São Tomé".encode(), PYTHONUTF8="1")

    dry_run = run("import", file, "--format", "csv", "--station", "garden", "--dry-run", **locale)
    assert rb"\xb0C" in dry_run
    assert b"temperature=10" in dry_run
    assert rb"S\xe3o Tom\xe9" in run("station", "list", **locale)
