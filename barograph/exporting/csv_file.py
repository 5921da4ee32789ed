"""Writes readings as CSV. No id, name or value can hold a comma or a quote, so nothing is quoted."""

from collections.abc import Iterable, Sequence
from typing import BinaryIO

import numpy as np

from barograph.exporting.spool import Page
from core.clock import rfc3339
from core.weather.columns import Floats
from core.weather.events import CONDITION, CONDITIONS


def write_csv(file: BinaryIO, names: Sequence[str], pages: Iterable[Page]) -> None:
    """No station id, column name or value can contain a comma or a quote, so no cell is quoted."""
    file.write(",".join(["time", "station", *names]).encode() + b"\n")
    for station, readings in pages:
        values, empty = readings.as_mapping(), [""] * len(readings)
        columns = [_format_column(name, values[name]) if name in values else empty for name in names]
        rows = zip(map(rfc3339, readings.times.tolist()), [station] * len(readings), *columns, strict=True)
        file.write("\n".join(map(",".join, rows)).encode() + b"\n")


def _format_column(name: str, values: Floats) -> list[str]:
    # Instruments repeat their values, so each distinct one is formatted once.
    distinct, positions = np.unique(values, return_inverse=True)
    texts = [_format_cell(name, value) for value in distinct.tolist()]
    return [texts[position] for position in positions.tolist()]


def _format_cell(name: str, value: float) -> str:
    if value != value:  # NaN means that nothing was measured.
        return ""
    # `repr` gives the fewest digits that parse back to the same number.
    return CONDITIONS[int(value)] if name == CONDITION else repr(value).removesuffix(".0")
