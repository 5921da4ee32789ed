"""Prints rows whose text may come from anywhere."""

from collections.abc import Sequence


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """Prints rows in aligned columns. The cells may hold untrusted text."""
    cells = [[_printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def _printable(text: str) -> str:
    # Control characters are escaped, because a terminal would execute them.
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
