"""Runs the command line for `python -m barograph`."""

import sys
from pathlib import Path

# `python -m` puts the working folder first on the import path, where a user's own `core/` or `yaml.py` would
# be imported instead of the real one. The folder stays only if Barograph itself was found in it.
if sys.path[0] == str(Path.cwd()) and Path.cwd() != Path(__file__).parent.parent:
    del sys.path[0]

from barograph.cli import main

main()
