"""The result types that benchmarks report, and their shared command line, which prints the results and saves
them in benchmarks/results/.
"""

import argparse
import os
import platform
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import msgspec

FOLDER = Path(__file__).with_name("results")
NO_TARGET = "no target"


class Result(msgspec.Struct, frozen=True):
    """One row of the report. `ours` is Barograph's value, and `peer` names the system or baseline that it is
    compared with.
    """

    case: str
    unit: str
    ours: float
    target: str
    met: bool
    peer: str | None = None
    peers: float | None = None
    """The peer's value, in the same unit and from the same run."""


Measure = Callable[[bool], list[Result]]
"""A function that runs a benchmark. Its argument is True for a quick run."""


class Run(msgspec.Struct, frozen=True):
    cores: int
    load: float
    """The machine's one-minute load average before the run began."""
    results: list[Result]
    processor: str = "an unknown processor"


def _processor() -> str:
    match = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    return match[1] if match else platform.machine()


def main(measure: Measure) -> None:
    main_in_parts({"all": measure})


def main_in_parts(parts: Mapping[str, Measure]) -> None:
    """Runs the parts named on the command line, or all of them. Results are saved only after a full run of
    all parts.
    """
    parser = argparse.ArgumentParser()
    parser.add_argument("--quick", action="store_true", help="a short run")
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    arguments, load = parser.parse_args(), os.getloadavg()[0]
    if unknown := [name for name in arguments.parts if name not in parts]:
        parser.error(f"there is no part {unknown[0]}; choose from {', '.join(parts)}")
    results = []
    for name in arguments.parts or parts:
        results += (latest := parts[name](arguments.quick))
        print_table([["measure", "ours", "peer", "ours ÷ peer's", "target", "result"], *map(_cells, latest)])
    if not (arguments.quick or arguments.parts):
        run = msgspec.json.encode(Run(os.cpu_count() or 1, round(load, 1), results, _processor()))
        FOLDER.mkdir(exist_ok=True)
        (FOLDER / f"{Path(sys.argv[0]).stem}.json").write_bytes(msgspec.json.format(run) + b"\n")


def _cells(result: Result) -> list[str]:
    peer = f"{result.peer}: {result.peers:,.6g}" if result.peer else ""
    ratio = f"{result.ours / result.peers:.3g}" if result.peers else ""
    verdict = "" if result.target == NO_TARGET else "met" if result.met else "MISSED"
    return [result.case, f"{result.ours:,.6g} {result.unit}", peer, ratio, result.target, verdict]


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    print(flush=True)
