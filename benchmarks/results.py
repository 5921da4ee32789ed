"""What a benchmark reports, and where its latest figures are kept."""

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
    case: str
    unit: str
    ours: float
    target: str
    met: bool
    peer: str | None = None
    peers: float | None = None
    """The peer's figure, in the same unit and from the same run."""


Measure = Callable[[bool], list[Result]]
"""Is told whether the run is a quick one."""


class Run(msgspec.Struct, frozen=True):
    cores: int
    load: float
    """The machine's load before the run began."""
    results: list[Result]
    processor: str = "an unknown processor"


def _processor() -> str:
    named = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    return named[1] if named else platform.machine()


def main(measure: Measure) -> None:
    main_in_parts({"all": measure})


def main_in_parts(parts: Mapping[str, Measure]) -> None:
    """Runs the parts that the command line names, or all. Only a full run of all keeps its figures."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--quick", action="store_true", help="a short run")
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    given, load = parser.parse_args(), os.getloadavg()[0]
    if unknown := [name for name in given.parts if name not in parts]:
        parser.error(f"there is no part {unknown[0]}; choose from {', '.join(parts)}")
    results = []
    for name in given.parts or parts:
        results += (latest := parts[name](given.quick))
        print_table([["measure", "ours", "peer", "ours ÷ peer's", "target", "result"], *map(_cells, latest)])
    if not (given.quick or given.parts):
        run = msgspec.json.encode(Run(os.cpu_count() or 1, round(load, 1), results, _processor()))
        FOLDER.mkdir(exist_ok=True)
        (FOLDER / f"{Path(sys.argv[0]).stem}.json").write_bytes(msgspec.json.format(run) + b"\n")


def _cells(one: Result) -> list[str]:
    peer = f"{one.peer}: {one.peers:,.6g}" if one.peer else ""
    times = f"{one.ours / one.peers:.3g}" if one.peers else ""
    verdict = "" if one.target == NO_TARGET else "met" if one.met else "MISSED"
    return [one.case, f"{one.ours:,.6g} {one.unit}", peer, times, one.target, verdict]


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    print(flush=True)
