"""When a source's readings reach us, and so how long it may stay away."""

from statistics import median_low

import msgspec

from core.clock import MINUTE, Millis
from core.weather.events import Reading

# A source is silent after this many of its usual intervals, but never sooner than `MIN_SILENCE`.
SILENT_AFTER_INTERVALS = 10
MIN_SILENCE = 15 * MINUTE
# Readings that arrive this close together count as one burst, as when a logger uploads an hour in parts.
BURST_WINDOW = MINUTE
GAPS_KEPT = 5
# A reading counts as a live report only if it arrives within this time. The recent end of an imported archive
# uses the same topic as live reports, but arrives later than this.
MAX_LIVE_DELAY = 5 * MINUTE


class Arrivals(msgspec.Struct, omit_defaults=True):
    """Tracks when a source's readings arrive, in order to detect that it has stopped reporting."""

    last: Millis | None = None
    occasion: Millis | None = msgspec.field(default=None, name="occasion")
    gaps: list[Millis] = []
    """The most recent intervals between bursts."""
    has_reported: bool = False
    """True once the source has sent a live report, as opposed to imported readings."""
    allowed: Millis | None = msgspec.field(default=None, name="allowed")
    """How long the source may go without reporting. None if its silence would change no alert."""

    def note(self, reading: Reading) -> bool:
        """Records the reading's arrival, and returns whether it is the latest arrival so far."""
        arrival = reading.received_at
        self.has_reported |= arrival - reading.time <= MAX_LIVE_DELAY
        if self.last is not None and arrival <= self.last:
            return False
        self.last = arrival
        if self.occasion is None:
            self.occasion = arrival
        elif arrival - self.occasion >= BURST_WINDOW:
            self.gaps = [*self.gaps, arrival - self.occasion][-GAPS_KEPT:]
            self.occasion = arrival
        return True

    @property
    def silent_at(self) -> Millis | None:
        return None if self.last is None or self.allowed is None else self.last + self.allowed

    def allowance(self, expected: Millis | None, shortest: Millis) -> Millis:
        """Computes the silence timeout from the source's usual reporting interval.

        That interval is `expected` if given, or else the median of the recent gaps, and at least `shortest`.
        """
        usual = expected or median_low(self.gaps or [0])
        return max(MIN_SILENCE, SILENT_AFTER_INTERVALS * max(usual, shortest))
