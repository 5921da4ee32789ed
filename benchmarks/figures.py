"""How the table and the chart give a result's numbers."""

from benchmarks.results import NO_TARGET, Result


def ratio(one: Result) -> float | None:
    return one.ours / one.peers if one.peers else None


def verdict(one: Result) -> str:
    return "" if one.target == NO_TARGET else "met" if one.met else "missed"


def figure(number: float) -> str:
    """Three digits, or a whole number, and never an exponent."""
    return f"{number:,.0f}" if number >= 100 else f"{float(f'{number:.3g}'):f}".rstrip("0").rstrip(".")
