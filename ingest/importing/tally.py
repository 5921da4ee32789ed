"""Counts what an import took and skipped, and why."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from ingest.readers.csv import Block

SHOWN_OF_A_KIND = 10
MAX_KINDS = 20
# Faults that differ only in the value they quote are of one kind.
_PARTICULARS = re.compile(r"'[^']*'|\"[^\"]*\"|-?\d[\d.e+]*")


@dataclass
class Tally:
    noun: str = "reading"
    """What is named when nothing was taken."""
    taken: Counter[str] = field(default_factory=Counter)
    skipped: int = 0
    incomplete: int = 0
    """Taken without a field that was bad."""
    _kinds: Counter[str] = field(default_factory=Counter)
    _shown: dict[str, list[str]] = field(default_factory=dict)

    def count(self, place: str, taken: object | None, faults: Sequence[str]) -> None:
        if taken is not None:
            self.taken[getattr(taken, "noun", type(taken).__name__.lower())] += 1
            self.incomplete += bool(faults)
        else:
            self.skipped += 1
        if faults:
            self.note(faults, f"{place}: ")

    def count_rows(self, block: Block) -> None:
        if len(block.readings):
            self.taken["reading"] += len(block.readings)
        for line, is_skipped, faults in block.bad_rows:
            self.skipped += is_skipped
            self.incomplete += not is_skipped
            self.note(faults, f"line {line}: ")

    def note(self, faults: Sequence[str], prefix: str = "") -> None:
        """Keeps a few of each kind, so that a common fault does not hide a rare one."""
        for fault in faults:
            kind = _PARTICULARS.sub("", fault)
            if kind not in self._kinds and len(self._kinds) >= MAX_KINDS:
                kind = ""
            self._kinds[kind] += 1
            if self._kinds[kind] <= SHOWN_OF_A_KIND:
                self._shown.setdefault(kind, []).append(prefix + fault)

    def report(self, dry_run: bool = False) -> list[str]:
        took, skipped = ("Would take", "skip") if dry_run else ("Took", "skipped")
        counts = (self.taken or {self.noun: 0}).items()
        taken = " and ".join(f"{count} {noun}{'' if count == 1 else 's'}" for noun, count in counts)
        in_part = f" ({self.incomplete} with a bad field left out)" if self.incomplete else ""
        lines = [f"{took} {taken}{in_part}, {skipped} {self.skipped}."]
        for kind, shown in self._shown.items():
            lines += shown
            if unshown := self._kinds[kind] - len(shown):
                lines.append(f"… and {unshown} more {'like it' if kind else 'of other kinds'}")
        return lines
