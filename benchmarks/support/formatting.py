"""Formats benchmark results for the table and the chart of docs/performance.md."""

from benchmarks.results import NO_TARGET, Result


def ratio(result: Result) -> float | None:
    """Returns Barograph's value (`ours`) divided by the compared system's (`peers`), or None without one."""
    return result.ours / result.peers if result.peers else None


def verdict(result: Result) -> str:
    """Returns whether the result met its performance target, as a word. It is empty if there is no target."""
    return "" if result.target == NO_TARGET else "met" if result.met else "missed"


def format_number(number: float) -> str:
    """Formats to three significant digits, or as a whole number from 100 up. It never uses an exponent."""
    return f"{number:,.0f}" if number >= 100 else f"{float(f'{number:.3g}'):f}".rstrip("0").rstrip(".")
