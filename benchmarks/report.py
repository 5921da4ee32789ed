"""Regenerates the table and the chart in docs/performance.md from the latest saved results of each benchmark.

In a result, `case` says what was measured, `ours` is Barograph's value, `peer` names the system that it is
compared with, and `peers` is that system's value. A result's verdict is "met", "missed", or empty if it has
no target.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from benchmarks.results import FOLDER, Result, Run
from benchmarks.support.chart import chart
from benchmarks.support.formatting import format_number, ratio, verdict

# The benchmarks, by module name, in the order of the table. They fill its "case" column, whereas a result's
# own `case` fills the "measure" column.
CASES = (
    "hot_read",
    "uncached",
    "gateways",
    "disk",
    "reading_cpu",
    "storm",
    "rules",
    "fanout",
    "batches",
    "decade",
    "scale",
    "footprint",
    "costly_queries",
    "map",
)
PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
START, END = "<!-- scripts/bench writes from here -->", "<!-- to here -->"


def write(folder: Path, page: Path) -> None:
    files = {name: folder / f"{name}.json" for name in CASES}
    runs = {
        name: msgspec.json.decode(file.read_bytes(), type=Run)
        for name, file in files.items()
        if file.exists()
    }
    before, _, rest = page.read_text("utf-8").partition(START)
    _, end_marker, after = rest.partition(END)
    if not end_marker:
        raise SystemExit(f"{page} needs {START} and then {END}, to hold the table")
    parts = [_table(runs), _describe_machines(runs)] if runs else []
    if missing := [f"`{name}`" for name in CASES if name not in runs]:
        parts.append(f"Not yet run: {', '.join(missing)}.")
    if compared := [
        result for run in runs.values() for result in run.results if ratio(result) and verdict(result)
    ]:
        chart_file = page.with_suffix(".svg")
        chart_file.write_text(chart(compared), "utf-8")
        parts.append(f"![The table's ratios, as bars]({chart_file.name})")
    page.write_text("\n\n".join([before + START, *parts, END + after]), "utf-8")


def _table(runs: Mapping[str, Run]) -> str:
    head = ["case", "measure", "ours", "peer", "peer's", "ours ÷ peer's", "target", "result"]
    body = [[f"[`{name}`](#{name})", *_cells(result)] for name, run in runs.items() for result in run.results]
    return "\n".join(map(_row, [head, ["---"] * len(head), *body]))


def _cells(result: Result) -> list[str]:
    ours_over_peers = ratio(result)
    return [
        result.case,
        f"{format_number(result.ours)} {result.unit}",
        result.peer or "",
        "" if result.peers is None else format_number(result.peers),
        "" if ours_over_peers is None else format_number(ours_over_peers),
        result.target,
        verdict(result).replace("missed", "**missed**"),
    ]


def _row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _describe_machines(runs: Mapping[str, Run]) -> str:
    machines = " and ".join(sorted({f"{run.cores} cores of {run.processor}" for run in runs.values()}))
    loads = ", ".join(f"`{name}` {run.load}" for name, run in runs.items())
    return (
        f"Measured on {machines}, shared with the load generator. The load average before each case: {loads}."
    )


if __name__ == "__main__":
    write(FOLDER, PAGE)
