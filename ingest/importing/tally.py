"""Counts what an import took and skipped, and why."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from ingest.readers.csv import Block

EXAMPLES_PER_KIND = 10
MAX_ERROR_KINDS = 20
# Errors that differ only in a quoted text or a number are grouped as one kind.
_QUOTED_VALUES = re.compile(r"'[^']*'|\"[^\"]*\"|-?\d[\d.e+]*")


@dataclass
class Tally:
    """Counts what an import stored and skipped, and collects examples of its errors."""

    noun: str = "reading"
    """The kind of item that the summary names if nothing was imported."""
    taken: Counter[str] = field(default_factory=Counter)
    skipped: int = 0
    incomplete: int = 0
    """The number of items that were imported without one or more invalid fields."""
    _error_counts: Counter[str] = field(default_factory=Counter)
    _examples: dict[str, list[str]] = field(default_factory=dict)

    def count(self, position: str, event: object | None, faults: Sequence[str]) -> None:
        if event is not None:
            self.taken[getattr(event, "noun", type(event).__name__.lower())] += 1
            self.incomplete += bool(faults)
        else:
            self.skipped += 1
        if faults:
            self.note(faults, f"{position}: ")

    def count_rows(self, block: Block) -> None:
        if len(block.readings):
            self.taken["reading"] += len(block.readings)
        for line, is_skipped, faults in block.bad_rows:
            self.skipped += is_skipped
            self.incomplete += not is_skipped
            self.note(faults, f"line {line}: ")

    def note(self, faults: Sequence[str], prefix: str = "") -> None:
        """Keeps a few examples of each kind of error, so that a common error does not hide a rare one."""
        for error in faults:
            kind = _QUOTED_VALUES.sub("", error)
            if kind not in self._error_counts and len(self._error_counts) >= MAX_ERROR_KINDS:
                kind = ""
            self._error_counts[kind] += 1
            if self._error_counts[kind] <= EXAMPLES_PER_KIND:
                self._examples.setdefault(kind, []).append(prefix + error)

    def report(self, dry_run: bool = False) -> list[str]:
        import_verb, skip_verb = ("Would take", "skip") if dry_run else ("Took", "skipped")
        counts = (self.taken or {self.noun: 0}).items()
        imported = " and ".join(f"{count} {noun}{'' if count == 1 else 's'}" for noun, count in counts)
        incomplete_note = f" ({self.incomplete} with a bad field left out)" if self.incomplete else ""
        lines = [f"{import_verb} {imported}{incomplete_note}, {skip_verb} {self.skipped}."]
        for kind, examples in self._examples.items():
            lines += examples
            if omitted := self._error_counts[kind] - len(examples):
                lines.append(f"… and {omitted} more {'like it' if kind else 'of other kinds'}")
        return lines
