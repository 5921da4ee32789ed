"""Programs that tests need, such as promtool and Chromium. `scripts/tools --help` lists them."""

import subprocess
import sys
from functools import cache
from pathlib import Path

from tests.support.servers import unavailable

SCRIPT = Path(__file__).parents[2] / "scripts" / "tools"


@cache
def tool(name) -> Path:
    """Returns the program's path. If the program is unavailable, the test is skipped, or fails in CI."""
    result = subprocess.run([sys.executable, SCRIPT, name], capture_output=True, text=True)
    if result.returncode == 1:
        unavailable(result.stderr.strip())
    assert result.returncode == 0, result.stderr
    return Path(result.stdout.strip())
