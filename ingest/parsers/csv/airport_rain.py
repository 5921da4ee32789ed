"""Converts the accumulated rain in an airport's CSV export into the rain since the previous row.

An airport issues a routine report at a fixed minute of each hour, and special reports in between. Each report
gives the rain since the last routine report, so adding up all rows would count some rain twice.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np

from core.clock import DAY, HOUR, MINUTE, Millis
from core.weather.columns import concatenate
from ingest.parsers.csv.rows import Block

# A day's routine minute is inferred from that day alone if it has this many reports at the same minute of the
# hour. Other days use the routine minute of the whole file.
_MIN_REPORTS_PER_DAY = 12
# `rain_since_previous_row` stops holding back an hour's rows at this many, which bounds its memory.
_MAX_REPORTS_PER_HOUR = 10_000


class RoutineSchedule:
    """Infers the minute of the hour when the routine report is issued.

    It does so for each day separately, because airports have changed that minute. A block holds the readings
    from consecutive rows of the file.
    """

    def __init__(self, blocks: Iterable[Block]) -> None:
        days: defaultdict[int, Counter[int]] = defaultdict(Counter)
        all_minutes: Counter[int] = Counter()
        with_pressure: Counter[int] = Counter()
        for _, readings, _ in blocks:
            pressures = readings.get("pressure")
            has_pressure = np.zeros(len(readings), np.bool_) if pressures is None else ~np.isnan(pressures)
            for time, row_has_pressure in zip(readings.times.tolist(), has_pressure.tolist(), strict=True):
                # Minute 0 counts as 60, so that a report on the hour is the latest of the hour that it ends.
                minute = time // MINUTE % 60 or 60
                days[time // DAY][minute] += 1
                all_minutes[minute] += 1
                with_pressure[minute] += row_has_pressure
        # The unary `+` removes the minutes whose count is zero.
        self._default_minute = _routine_minute(+with_pressure or all_minutes, with_pressure)
        self._by_day = {
            day: _routine_minute(minutes, with_pressure)
            for day, minutes in days.items()
            if max(minutes.values()) >= _MIN_REPORTS_PER_DAY
        }

    def accumulation_hour(self, time: Millis) -> int:
        """Returns an hour number that a routine report shares with the special reports that precede it."""
        return (time - 1 - self._by_day.get(time // DAY, self._default_minute) % 60 * MINUTE) // HOUR


def _routine_minute(minutes: Counter[int], with_pressure: Counter[int]) -> int:
    """Picks the routine minute from counts by minute of all reports, and of those with a sea-level pressure.

    The candidates are the minutes that are at least 75% as frequent as the most frequent one. It prefers a
    candidate whose count in `with_pressure` is at least half of the highest such count among the candidates,
    then one that is not a multiple of 5, and then the latest.
    """
    max_count = max(minutes.values(), default=0)
    frequent_minutes = [minute for minute, count in minutes.items() if count >= 0.75 * max_count]
    max_with_pressure = max((with_pressure[minute] for minute in frequent_minutes), default=0)
    return max(
        frequent_minutes,
        key=lambda candidate: (
            2 * with_pressure[candidate] >= max_with_pressure,
            candidate % 5 != 0,
            candidate,
        ),
        default=60,
    )


def rain_since_previous_row(blocks: Iterable[Block], schedule: RoutineSchedule) -> Iterator[Block]:
    """Yields the blocks with each precipitation value replaced by the amount since the previous row."""
    carried_over: Block | None = None
    for line_numbers, readings, bad_rows in blocks:
        if carried_over:
            line_numbers, readings = (
                np.concatenate([carried_over.lines, line_numbers]),
                concatenate([carried_over.readings, readings]),
            )
        hours = list(map(schedule.accumulation_hour, readings.times.tolist()))
        # The last hour may continue in the next block, so its rows are held back until then.
        end = len(hours)
        while end and hours[end - 1] == hours[-1]:
            end -= 1
        if len(hours) - end >= _MAX_REPORTS_PER_HOUR:
            end = len(hours)
        carried_over = Block(line_numbers[end:], readings.take(slice(end, None)), ())
        yield _differences(Block(line_numbers[:end], readings.take(slice(end)), bad_rows), schedule)
    if carried_over:
        yield _differences(carried_over, schedule)


def _differences(block: Block, schedule: RoutineSchedule) -> Block:
    """Replaces the block's accumulated precipitation with the differences between rows, in place."""
    times, rain = block.readings.times.tolist(), block.readings.get("precipitation")
    if rain is None:
        return block
    for _, positions in groupby(
        range(len(times)), lambda position: schedule.accumulation_hour(times[position])
    ):
        accumulated = previous_total = 0.0
        latest_time = None
        for position in sorted(positions, key=times.__getitem__):
            if not np.isnan(rain[position]):
                # Rows with the same time are merged later, so each of them must carry the full amount.
                if times[position] != latest_time:
                    previous_total, latest_time = accumulated, times[position]
                accumulated = max(accumulated, float(rain[position]))
                rain[position] = round(accumulated - previous_total, 3)
    return block
