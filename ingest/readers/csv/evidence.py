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

_MAX_SEEN_CELLS = 20_000
# A number such as 1.013, in which the point may be a decimal mark or a thousands separator.
_AMBIGUOUS_NUMBER = r"-?[1-9]\d{0,2}\.\d{3}$"
# The forms of a plain number: ambiguous, with an unambiguous decimal point, and any at all. One example of
# each form gives as much evidence as all the numbers.
_NUMBER_FORMS = [
    re.compile(form, re.MULTILINE)
    for form in (f"^{_AMBIGUOUS_NUMBER}", rf"^(?!{_AMBIGUOUS_NUMBER}).*\..*", ".+")
]


class Evidence:
    """Collects what the numbers in one column reveal about its decimal mark and its unit."""

    def __init__(self, column: Column) -> None:
        self._column = column
        self._kind = column.kind
        self._is_temperature = self._kind.quantity is Quantity.TEMPERATURE
        may_have_other_unit = self._is_temperature or (column.is_optional and self._kind.quantity is not None)
        self._checks_unit = column.unit_is_assumed and may_have_other_unit
        self._missing_markers = missing_markers(column)
        self._seen: set[str] = set()
        self._like_celsius = self._like_fahrenheit = self._in_range = self._out_of_range = 0
        self.has_numbers = self.has_values = False
        self.decimal_marks: set[str] = set()
        self.doubtful_numbers: dict[str, tuple[int, str]] = {}
        """For each of `.` and `,`: the line and text of the first number in which it is ambiguous."""

    def scan(self, rows: Sequence[Record], texts: Sequence[str]) -> None:
        if len(self._seen) > _MAX_SEEN_CELLS:
            self._seen.clear()
        if self._seen.issuperset(texts):
            return
        unseen = [text for text in dict.fromkeys(texts) if text not in self._seen]
        self._seen.update(unseen)
        numbers = plain_numbers(unseen)
        if numbers is not None:
            joined = "\n".join(unseen)
            unseen = [match[0] for form in _NUMBER_FORMS if (match := form.search(joined))]
            for value in numbers.tolist() if self._checks_unit else ():
                self._count(value)
        for text in unseen:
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
        """Counts whether the value is in range, and whether as a temperature it looks like Celsius or
        Fahrenheit.
        """
        self._like_fahrenheit += 50 <= value <= 135
        self._like_celsius += value < 50
        if value == value and value not in self._missing_markers:
            is_in_range = self._kind.allows(value)
            self._in_range += is_in_range
            self._out_of_range += not is_in_range

    def check_unit(self) -> None:
        """Raises BadInputError if the values contradict the unit that was assumed.

        This needs the whole column. A check of single rows would reject 70 °F, but store 60 °F as 60 °C.
        """
        column = self._column
        if column.is_exact and not self._out_of_range:
            return
        like_fahrenheit, like_celsius = self._like_fahrenheit, self._like_celsius
        if self._is_temperature and (
            like_fahrenheit > like_celsius or (like_fahrenheit > 10 and 4 * like_fahrenheit > like_celsius)
        ):
            raise self._unit_error("look like Fahrenheit")
        if column.is_optional and self._out_of_range > self._in_range:
            raise self._unit_error(f"are impossible in {column.unit}")

    def _unit_error(self, problem: str) -> BadInputError:
        return unclear_unit(self._column.name, self._column.heading, f"has no unit, and its values {problem}")
