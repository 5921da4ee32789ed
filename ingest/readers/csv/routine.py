"""Airports report the rain since their last routine report, so a special report repeats some of it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np

from core.clock import DAY, HOUR, MINUTE, Millis
from core.weather.columns import concatenate
from ingest.readers.csv.rows import Block

# With fewer reports at one minute, a day says too little about its schedule.
_REPORTS_TO_TRUST_A_DAY = 12
_MAX_REPORTS_AN_HOUR = 10_000


class Schedule:
    """The minute of the routine report. It is learnt day by day, because airports have changed it."""

    def __init__(self, blocks: Iterable[Block]) -> None:
        days: defaultdict[int, Counter[int]] = defaultdict(Counter)
        whole: Counter[int] = Counter()
        with_pressure: Counter[int] = Counter()
        for _, readings, _ in blocks:
            pressures = readings.get("pressure")
            has_pressure = np.zeros(len(readings), np.bool_) if pressures is None else ~np.isnan(pressures)
            for time, is_given in zip(readings.times.tolist(), has_pressure.tolist(), strict=True):
                minute = time // MINUTE % 60 or 60
                days[time // DAY][minute] += 1
                whole[minute] += 1
                with_pressure[minute] += is_given
        self._usual = _routine_minute(+with_pressure or whole, with_pressure)
        self._by_day = {
            day: _routine_minute(minutes, with_pressure)
            for day, minutes in days.items()
            if max(minutes.values()) >= _REPORTS_TO_TRUST_A_DAY
        }

    def closing_hour(self, time: Millis) -> int:
        """The same for a routine report and for the specials that lead up to it."""
        return (time - 1 - self._by_day.get(time // DAY, self._usual) % 60 * MINUTE) // HOUR


def _routine_minute(minutes: Counter[int], with_pressure: Counter[int]) -> int:
    """Of the minutes that recur: the one with pressure, else off the 5-minute grid, else the last."""
    most = max(minutes.values(), default=0)
    regular = [minute for minute, count in minutes.items() if count >= 0.75 * most]
    fullest = max((with_pressure[minute] for minute in regular), default=0)
    return max(regular, key=lambda at: (2 * with_pressure[at] >= fullest, at % 5 != 0, at), default=60)


def since_previous_row(blocks: Iterable[Block], schedule: Schedule) -> Iterator[Block]:
    held: Block | None = None
    for lines, readings, bad_rows in blocks:
        if held:
            lines, readings = np.concatenate([held.lines, lines]), concatenate([held.readings, readings])
        hours = list(map(schedule.closing_hour, readings.times.tolist()))
        # The last hour may go on in the next block, so it is held back.
        end = len(hours)
        while end and hours[end - 1] == hours[-1]:
            end -= 1
        if len(hours) - end >= _MAX_REPORTS_AN_HOUR:
            end = len(hours)
        held = Block(lines[end:], readings.take(slice(end, None)), ())
        yield _differences(Block(lines[:end], readings.take(slice(end)), bad_rows), schedule)
    if held:
        yield _differences(held, schedule)


def _differences(block: Block, schedule: Schedule) -> Block:
    """Changes the block's precipitation in place."""
    times, rain = block.readings.times.tolist(), block.readings.get("precipitation")
    if rain is None:
        return block
    for _, hour in groupby(range(len(times)), lambda position: schedule.closing_hour(times[position])):
        counted = before = 0.0
        latest = None
        for position in sorted(hour, key=times.__getitem__):
            if not np.isnan(rain[position]):
                # Rows of one time are merged later, so each must carry the whole amount.
                if times[position] != latest:
                    before, latest = counted, times[position]
                counted = max(counted, float(rain[position]))
                rain[position] = round(counted - before, 3)
    return block
