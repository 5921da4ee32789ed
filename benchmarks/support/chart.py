"""Draws the benchmark results as an SVG bar chart on a logarithmic scale. Each bar is Barograph's value
divided by that of its peer, the system it is compared with.
"""

from collections.abc import Sequence
from html import escape
from math import ceil, floor, log10
from textwrap import shorten

from benchmarks.results import Result
from benchmarks.support.formatting import format_number, ratio

# In pixels: the chart's width, the space above the first bar, and the height of each result's row.
WIDTH, TOP, ROW = 960, 56, 42
# The x coordinates between which the bars are drawn.
LEFT, RIGHT = 530, 830
# The chart paints its own background, because the page's theme may differ from the color scheme that the
# browser reports.
STYLE = """
svg { --paper: #fff; --ink: #1f2328; --faint: #59636e; --rule: #d1d9e0; --met: #0969da; --missed: #bc4c00 }
@media (prefers-color-scheme: dark) {
  svg { --paper: #0d1117; --ink: #f0f6fc; --faint: #9198a1; --rule: #3d444d;
        --met: #4493f8; --missed: #f0883e }
}
text { font: 13px system-ui, sans-serif; fill: var(--ink) }
line { stroke: var(--rule) }
.paper { fill: var(--paper) } .faint { fill: var(--faint); font-size: 12px } .even { stroke: var(--ink) }
.met { fill: var(--met) } .missed { fill: var(--missed) }
"""


def chart(results: Sequence[Result]) -> str:
    """Returns the SVG text. Every result must have a ratio above 0."""
    ratios = [ratio(result) or 1 for result in results]
    # The axis runs from 10**low to 10**high, and always extends to both sides of 1.
    low, high = floor(log10(min(*ratios, 0.5))), ceil(log10(max(*ratios, 2)))
    height = TOP + ROW * len(results) + 12

    def x_of(multiple: float) -> int:
        return round(LEFT + (RIGHT - LEFT) * (log10(multiple) - low) / (high - low))

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" role="img">',
        f"<title>Barograph beside its peers</title><style>{STYLE}</style>",
        f'<rect class="paper" width="{WIDTH}" height="{height}" rx="6"/>',
        _text(
            16,
            24,
            "Our figure divided by the peer's, on a logarithmic scale. Each target says which way is better.",
        ),
    ]
    for power in range(low, high + 1):
        # The class `even` highlights the line at 1×, where Barograph equals its peer.
        x, css_class = x_of(10**power), "" if power else "even"
        parts.append(f'<line class="{css_class}" x1="{x}" x2="{x}" y1="{TOP - 2}" y2="{height - 12}"/>')
        parts.append(_text(x, TOP - 8, f"{format_number(10**power)}×", "faint", "middle"))
    for number, (result, multiple) in enumerate(zip(results, ratios, strict=True)):
        y, verdict = TOP + ROW * number, "met" if result.met else "missed"
        start, end = sorted([x_of(1), x_of(multiple)])
        parts += [
            _text(16, y + 17, shorten(f"{result.case} ({result.unit})", 78, placeholder="…")),
            _text(
                16, y + 33, shorten(f"{result.peer}; target: {result.target}", 84, placeholder="…"), "faint"
            ),
            f'<rect class="{verdict}" x="{start}" y="{y + 12}" width="{max(2, end - start)}" height="18"/>',
            _text(WIDTH - 16, y + 26, f"{format_number(multiple)}×, {verdict}", verdict, "end"),
        ]
    return "\n".join([*parts, "</svg>\n"])


def _text(x: int, y: int, text: str, css_class: str = "", anchor: str = "start") -> str:
    return f'<text class="{css_class}" x="{x}" y="{y}" text-anchor="{anchor}">{escape(text)}</text>'
