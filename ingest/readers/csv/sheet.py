"""Splits a file into records of cells, as often as asked, a block of lines in memory at a time."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import TextIO

from core.errors import BadInputError

MAX_LINE = 65_536
MAX_COLUMNS = 1000
MAX_HEAD_LINES = 200
_BLOCK_ROWS = 1000
_BLOCK_CHARACTERS = 16_384

SPACES = " "
# Spaces come last, because they split a title into words that may look like a header.
SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", SPACES: "spaces"}
_MAYBE_BLANK = re.compile(r"\n[\s,;|]")

Record = tuple[int, list[str]]
"""The line on which it starts, and its cells. No cells means that its quotes are broken."""


def head_lines(file: TextIO) -> list[str]:
    lines = list(islice(chain.from_iterable(_blocks_of_lines(file)), MAX_HEAD_LINES))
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
    lines = islice(chain.from_iterable(_blocks_of_lines(file)), first_line - 1, None)
    return chain.from_iterable(_split_blocks(lines, separator, first_line))


def in_blocks(records: Iterator[Record]) -> Iterator[list[Record]]:
    while block := list(islice(records, _BLOCK_ROWS)):
        yield block


def by_column(records: Sequence[Record], width: int) -> list[tuple[str, ...]]:
    """The cells that short rows lack are empty."""
    columns = list(islice(zip_longest(*[cells for _, cells in records], fillvalue=""), width))
    return columns + [("",) * len(records)] * (width - len(columns))


def _blocks_of_lines(file: TextIO) -> Iterator[list[str]]:
    """Without their endings, and without spaces around them."""
    file.seek(0)
    before = 0
    try:
        while text := file.read(_BLOCK_CHARACTERS) + file.readline(MAX_LINE + 2):
            block = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n").split("\n")
            # Only the last can be too long, since the others fit in one block.
            before += len(block)
            if len(block[-1]) > MAX_LINE:
                raise BadInputError(f"line {before} is longer than {MAX_LINE:,} characters; is this CSV?")
            yield [line.strip(" \ufeff") for line in block] if " " in text or "\ufeff" in text else block
    except UnicodeError as error:
        raise BadInputError(
            f"the file is not {file.encoding} text; save it as CSV in UTF-8, "
            "or name its encoding, such as --encoding cp1252 or --encoding utf-16"
        ) from error


def _split_blocks(lines: Iterator[str], separator: str, line: int) -> Iterator[Iterable[Record]]:
    """Gives what `_split` would, but uses the quicker `str.split` where that comes to the same."""
    while block := list(islice(lines, _BLOCK_ROWS)):
        text = "\n".join(["", *block, ""])
        if '"' in text:
            # A quoted cell may run on into the next block.
            yield _split(chain(block, lines), separator, line, strict=True)
        elif separator == SPACES or f"{separator} " in text or _MAYBE_BLANK.search(text):
            yield _split(block, separator, line, strict=True)
        else:
            yield enumerate([each.split(separator) for each in block], line)
        line += len(block)


def _split(lines: Iterable[str], separator: str, first_line: int, strict: bool) -> Iterator[Record]:
    if separator == SPACES:
        yield from (record for record in enumerate(map(str.split, lines), first_line) if record[1])
        return
    ended = (line + "\n" for line in lines)
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=strict)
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
