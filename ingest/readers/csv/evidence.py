"""What all the numbers of one column show about its decimal mark and its unit."""

import re
from collections.abc import Sequence
from contextlib import suppress

from core.errors import BadInputError
from core.weather.units import Quantity
from ingest.readers.csv.cells import missing_markers
from ingest.readers.csv.columns import Column, unclear_unit
from ingest.readers.csv.numbers import (
    decimal_mark,
    doubtful_mark,
    is_missing,
    parse_number,
    plain_numbers,
    split_unit,
)
from ingest.readers.csv.sheet import Record

_REMEMBERED_CELLS = 20_000
_EITHER_WAY = r"-?[1-9]\d{0,2}\.\d{3}$"
# Among plain numbers, the first of each of these forms shows as much as all of them.
_FORMS = [re.compile(form, re.MULTILINE) for form in (f"^{_EITHER_WAY}", rf"^(?!{_EITHER_WAY}).*\..*", ".+")]


class Evidence:
    def __init__(self, column: Column) -> None:
        self._column = column
        self._kind = column.kind
        self._is_temperature = self._kind.quantity is Quantity.TEMPERATURE
        is_unsure = self._is_temperature or (column.is_optional and self._kind.quantity is not None)
        self._checks_unit = column.unit_is_assumed and is_unsure
        self._markers = missing_markers(column)
        self._seen: set[str] = set()
        self._mild = self._scorching = self._possible = self._impossible = 0
        self.has_numbers = self.has_values = False
        self.decimal_marks: set[str] = set()
        self.doubtful_numbers: dict[str, tuple[int, str]] = {}
        """For each mark, the first number that it may divide either way, and its line."""

    def scan(self, rows: Sequence[Record], texts: Sequence[str]) -> None:
        if len(self._seen) > _REMEMBERED_CELLS:
            self._seen.clear()
        if self._seen.issuperset(texts):
            return
        fresh = [text for text in dict.fromkeys(texts) if text not in self._seen]
        self._seen.update(fresh)
        numbers = plain_numbers(fresh)
        if numbers is not None:
            joined = "\n".join(fresh)
            fresh = [match[0] for form in _FORMS if (match := form.search(joined))]
            for value in numbers.tolist() if self._checks_unit else ():
                self._count(value)
        for text in fresh:
            number, suffix = split_unit(text)
            self.has_values = self.has_values or not is_missing(text)
            if not number:
                continue
            self.has_numbers = True
            if mark := doubtful_mark(number):
                if mark not in self.doubtful_numbers:
                    self.doubtful_numbers[mark] = rows[texts.index(text)][0], number
            elif mark := decimal_mark(number):
                self.decimal_marks.add(mark)
            if self._checks_unit and numbers is None and not suffix:
                with suppress(ValueError):
                    self._count(parse_number(number, "."))

    def _count(self, value: float) -> None:
        self._scorching += 50 <= value <= 135
        self._mild += value < 50
        if value == value and value not in self._markers:
            is_possible = self._kind.allows(value)
            self._possible += is_possible
            self._impossible += not is_possible

    def check_unit(self) -> None:
        """Row by row, 70 °F would be refused while 60 °F would be stored as 60 °C."""
        column = self._column
        if column.is_exact and not self._impossible:
            return
        scorching, mild = self._scorching, self._mild
        if self._is_temperature and (scorching > mild or (scorching > 10 and 4 * scorching > mild)):
            raise self._unclear("look like Fahrenheit")
        if column.is_optional and self._impossible > self._possible:
            raise self._unclear(f"are impossible in {column.unit}")

    def _unclear(self, problem: str) -> BadInputError:
        return unclear_unit(self._column.name, self._column.heading, f"has no unit, and its values {problem}")
