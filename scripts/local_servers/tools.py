"""The command line of `scripts/tools`, which finds or downloads the programs that tests need.

Servers such as Postgres and Kafka come from `scripts/servers` instead.
"""

import argparse
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from .packages import conda_program, debian_program
from .programs import ServerError, find

# Each function returns a program's path. The arguments are the program, its package and, for conda, the
# version. Chromium is never downloaded, and must be installed already.
TOOLS: dict[str, Callable[[], Path]] = {
    "chromium": partial(find, "chromium", "chromium"),
    "docker-compose": partial(conda_program, "docker-compose", "docker-compose", "5.5.1"),
    "kustomize": partial(conda_program, "kustomize", "kustomize", "5.8.1"),
    "prometheus": partial(debian_program, "prometheus", "prometheus"),
    "promtool": partial(debian_program, "promtool", "prometheus"),
}


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="scripts/tools",
        description="Print the path of each program, downloading those that are missing.",
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(TOOLS)} (default: all)")
    names = parser.parse_args().names or list(TOOLS)
    if unknown := [name for name in names if name not in TOOLS]:
        parser.error(f"no tool is called {unknown[0]!r}; choose from {', '.join(TOOLS)}")
    os.umask(0o022)
    status = 0
    for name in names:
        try:
            print(TOOLS[name]())
        except (ServerError, OSError) as error:
            sys.stderr.write(f"{name}: {error}\n")
            status = 1
    return status
