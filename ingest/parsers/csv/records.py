"""Splits a CSV file into records, each a line number and a list of cells.

The file can be read any number of times, and only one block of lines is in memory at a time.
"""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import TextIO

from core.errors import BadInputError

MAX_LINE_LENGTH = 65_536
MAX_COLUMNS = 1000
# The head is the first lines of a file, in which the header is looked for.
MAX_HEAD_LINES = 200
_BLOCK_ROWS = 1000
_BLOCK_CHARACTERS = 16_384

# As a separator, this stands for any run of whitespace.
SPACES = " "
# The separators to try, each with its name for messages. Spaces are tried last, because they split a title
# into words that may look like a header.
SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", SPACES: "spaces"}
# Matches a line that is empty or starts with whitespace or a separator, and so may have only blank cells.
_MAYBE_BLANK = re.compile(r"\n[\s,;|]")

Record = tuple[int, list[str]]
"""The line on which a row starts, and its cells. An empty list means that the row's quotes are invalid."""


def head_lines(file: TextIO) -> list[str]:
    lines = list(islice(chain.from_iterable(_blocks_of_lines(file)), MAX_HEAD_LINES))
    if lines and "\0" in lines[0]:
        raise BadInputError(
            "the file is not plain text; save it as CSV, or for UTF-16 text use --encoding utf-16"
        )
    return lines


def head_records(lines: list[str], separator: str, first_line: int = 1) -> Iterator[Record]:
    """Splits the first lines of a file.

    Invalid quoting is tolerated, because titles are free text and the separator is only a guess.
    """
    try:
        yield from _split(lines[first_line - 1 :], separator, first_line, strict=False)
    except BadInputError:
        return


def read_records(file: TextIO, separator: str, first_line: int) -> Iterator[Record]:
    lines = islice(chain.from_iterable(_blocks_of_lines(file)), first_line - 1, None)
    return chain.from_iterable(_split_blocks(lines, separator, first_line))


def in_blocks(records: Iterator[Record]) -> Iterator[list[Record]]:
    while block := list(islice(records, _BLOCK_ROWS)):
        yield block


def by_column(records: Sequence[Record], width: int) -> list[tuple[str, ...]]:
    """Transposes records into columns. The cells that are missing from short rows are empty strings."""
    columns = list(islice(zip_longest(*[cells for _, cells in records], fillvalue=""), width))
    return columns + [("",) * len(records)] * (width - len(columns))


def _blocks_of_lines(file: TextIO) -> Iterator[list[str]]:
    """Yields blocks of lines from the start of the file, without line endings or surrounding spaces."""
    file.seek(0)
    lines_read = 0
    try:
        while text := file.read(_BLOCK_CHARACTERS) + file.readline(MAX_LINE_LENGTH + 2):
            block = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n").split("\n")
            # Only the last line can be too long, because the others are within the _BLOCK_CHARACTERS that
            # were read first.
            lines_read += len(block)
            if len(block[-1]) > MAX_LINE_LENGTH:
                raise BadInputError(
                    f"line {lines_read} is longer than {MAX_LINE_LENGTH:,} characters; is this CSV?"
                )
            yield [line.strip(" \ufeff") for line in block] if " " in text or "\ufeff" in text else block
    except UnicodeError as error:
        raise BadInputError(
            f"the file is not {file.encoding} text; save it as CSV in UTF-8, "
            "or name its encoding, such as --encoding cp1252 or --encoding utf-16"
        ) from error


def _split_blocks(lines: Iterator[str], separator: str, line: int) -> Iterator[Iterable[Record]]:
    """Produces the same records as `_split`, but uses the faster `str.split` wherever that is equivalent."""
    while block := list(islice(lines, _BLOCK_ROWS)):
        text = "\n".join(["", *block, ""])
        if '"' in text:
            # A quoted cell may continue in the next block.
            yield _split(chain(block, lines), separator, line, strict=True)
        elif separator == SPACES or f"{separator} " in text or _MAYBE_BLANK.search(text):
            yield _split(block, separator, line, strict=True)
        else:
            yield enumerate([row_text.split(separator) for row_text in block], line)
        line += len(block)


def _split(lines: Iterable[str], separator: str, first_line: int, strict: bool) -> Iterator[Record]:
    """Yields the records that are not blank.

    With `strict`, a row with invalid quoting is yielded as a record without cells. If that row spans several
    lines, BadInputError is raised instead.
    """
    if separator == SPACES:
        yield from (record for record in enumerate(map(str.split, lines), first_line) if record[1])
        return
    terminated_lines = (line + "\n" for line in lines)
    reader = csv.reader(terminated_lines, delimiter=separator, skipinitialspace=True, strict=strict)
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
