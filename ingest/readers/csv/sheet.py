"""Splits a file into records of cells, as often as asked, a block of lines in memory at a time."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, zip_longest
from typing import TextIO

from core.errors import BadInputError

MAX_LINE = 65_536
MAX_COLUMNS = 1000
MAX_HEAD_LINES = 200
_BLOCK_ROWS = 1000

SPACES = " "
# Spaces come last, because they split a title into words that may look like a header.
SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", SPACES: "spaces"}

Record = tuple[int, list[str]]
"""The line on which it starts, and its cells. No cells means that its quotes are broken."""


def head_lines(file: TextIO) -> list[str]:
    lines = list(islice(_lines(file), MAX_HEAD_LINES))
    if lines and "\0" in lines[0]:
        raise BadInputError(
            "the file is not plain text; save it as CSV, or for UTF-16 text use --encoding utf-16"
        )
    return lines


def head_records(lines: list[str], separator: str, first_line: int = 1) -> Iterator[Record]:
    """Forgives any quoting, since titles are free text and the separator is only being tried."""
    try:
        yield from _split(lines[first_line - 1 :], separator, first_line, strict=False)
    except BadInputError:
        return


def records(file: TextIO, separator: str, first_line: int) -> Iterator[Record]:
    return _split(islice(_lines(file), first_line - 1, None), separator, first_line, strict=True)


def in_blocks(records: Iterator[Record]) -> Iterator[list[Record]]:
    while block := list(islice(records, _BLOCK_ROWS)):
        yield block


def by_column(records: Sequence[Record], width: int) -> list[tuple[str, ...]]:
    """The cells that short rows lack are empty."""
    columns = list(islice(zip_longest(*[cells for _, cells in records], fillvalue=""), width))
    return columns + [("",) * len(records)] * (width - len(columns))


def _lines(file: TextIO) -> Iterator[str]:
    return chain.from_iterable(_blocks_of_lines(file))


def _blocks_of_lines(file: TextIO) -> Iterator[list[str]]:
    file.seek(0)
    lines = iter(partial(file.readline, MAX_LINE + 2), "")
    before = 0
    try:
        while block := [line.rstrip("\r\n") for line in islice(lines, MAX_HEAD_LINES)]:
            if max(map(len, block)) > MAX_LINE:
                number = next(at for at, line in enumerate(block, before + 1) if len(line) > MAX_LINE)
                raise BadInputError(f"line {number} is longer than {MAX_LINE:,} characters; is this CSV?")
            before += len(block)
            yield [line.strip(" \ufeff") + "\n" for line in block]
    except UnicodeError as error:
        raise BadInputError(
            f"the file is not {file.encoding} text; save it as CSV in UTF-8, "
            "or name its encoding, such as --encoding cp1252 or --encoding utf-16"
        ) from error


def _split(lines: Iterable[str], separator: str, first_line: int, strict: bool) -> Iterator[Record]:
    if separator == SPACES:
        yield from (record for record in enumerate(map(str.split, lines), first_line) if record[1])
        return
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    while True:
        line = first_line + reader.line_num
        try:
            for cells in reader:
                if cells and (cells[0].strip() or "".join(cells).strip()):
                    yield line, cells
                line = first_line + reader.line_num
        except csv.Error as error:
            if first_line + reader.line_num > line + 1:
                raise BadInputError(
                    f"line {line}: a quote opens and swallows the lines after it; close or remove it"
                ) from error
            yield line, []
        else:
            return
