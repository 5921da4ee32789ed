"""Rolls readings up into summaries: hours from readings, days from hours, and months from days.

Summaries are per location and source (a station or a provider), in the location's time zone. The readings
come from chunks, the compressed rows that store them long-term, and are held in memory as `Columns`. A span
is a time range of one location and source. An `HourKey` is (location, source, start of the hour). A summary
is *trimmed* once retention has deleted some of the data that it was computed from.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

from sqlalchemy import Connection

from core import clock
from core.clock import Millis
from core.weather.columns import Columns, concatenate
from core.weather.derived import (
    COUNTER_LOOK_BACK,
    counters_lacking_history,
    has_amounts,
    with_amounts,
    with_temperatures,
)
from core.weather.local_time import LocalDay, LocalHour, local_hour
from core.weather.rain import LONGEST_GLITCH, RATE_WINDOW
from core.weather.summary import Summary, combine, summarize
from stores import locations
from stores.history import periods, spans, summaries
from stores.history.spans import Origin, Span
from stores.history.summaries import Day, DayKey, Hour, HourKey
from stores.readings import chunks, series

TimeZones = Mapping[str, str]
"""Time zone names by location id."""


class UpdateMethod(IntEnum):
    """How a daily summary is updated. If several methods apply to one day, the highest value wins."""

    ADD = 0
    """Add to the stored summary. This is for readings that are later than all others of their source."""
    RECOMPUTE = 1
    """Recompute the summary, but store the result only if it covers at least as many readings as before."""
    REPLACE = 2
    """Recompute the summary and store it even if it covers fewer readings, as after a deletion."""


@dataclass(slots=True)
class DayChange:
    """A pending update of one daily summary. `added` holds the summaries of the readings to add to it."""

    day: LocalDay
    method: UpdateMethod = UpdateMethod.ADD
    added: list[Summary] = field(default_factory=list)


DayChanges = dict[DayKey, DayChange]
"""Pending updates by (location, source, date ordinal)."""


def time_zones_of(connection: Connection, ids: set[str]) -> TimeZones:
    zones = locations.time_zones(connection, ids)
    if unknown := ids - zones.keys():
        raise LookupError(f"there is no location {min(unknown)}; add it, then replay this dead letter")
    return zones


def add_to_hours(
    connection: Connection, tails: Mapping[Span, Columns], zones: TimeZones, days: DayChanges
) -> list[Span]:
    """Adds newly appended readings to their hourly summaries, and records the affected days in `days`.

    `tails` holds each span's readings, preceded by the earlier readings of the same chunk. Returns the
    trimmed hours, which cannot be added to and must be recomputed.
    """
    # `merged` combines readings with the same time, and `with_amounts` derives their rain and lightning.
    in_memory = {
        span: with_amounts(tail.merged(), zones[span.location]).between(span.start, span.stop)
        for span, tail in tails.items()
        if _has_rain_history(tail, span.start)
    }
    new_hours = _summarize_by_hour(
        in_memory | _read_from_chunks(connection, [span for span in tails if span not in in_memory], zones),
        zones,
    )
    stored = summaries.get_hours(connection, new_hours.keys())
    hours, trimmed = {}, []
    for key, (hour, added) in new_hours.items():
        previous = stored.get(key)
        if previous and previous.trimmed:
            trimmed.append(Span(*key, hour.end))
        else:
            hours[key] = Hour(hour.start, hour.end, combine([previous.summary, added]) if previous else added)
            _day_change(days, key, hour.day).added.append(added)
    summaries.put_hours(connection, hours)
    return trimmed


def recompute_hours(
    connection: Connection,
    changed: Sequence[Span],
    zones: TimeZones,
    days: DayChanges,
    replaced: Collection[HourKey] = (),
) -> None:
    """Recomputes the hours that the spans overlap, and records the affected days in `days`.

    Only the hours in `replaced` may lose readings or be deleted.
    """
    whole_hours = [
        Span(
            location,
            source,
            local_hour(start, zones[location]).start,
            local_hour(stop - 1, zones[location]).end,
        )
        for location, source, start, stop in changed
    ]
    new_hours = _summarize_by_hour(_read_from_chunks(connection, spans.merge(whole_hours), zones), zones)
    stored = summaries.get_hours(connection, new_hours.keys())
    hours = {}
    for key, (hour, summary) in new_hours.items():
        if key in replaced or not would_lose_data(stored.get(key), summary):
            hours[key] = Hour(hour.start, hour.end, summary)
            change = _day_change(days, key, hour.day)
            change.method = max(change.method, UpdateMethod.RECOMPUTE)
    for key in replaced:
        location, _, hour_start = key
        _day_change(days, key, local_hour(hour_start, zones[location]).day).method = UpdateMethod.REPLACE
    summaries.put_hours(connection, {key: hour for key, hour in hours.items() if hour != stored.get(key)})
    summaries.remove_hours(connection, [key for key in replaced if key not in new_hours])


def with_dependents(connection: Connection, changed: Sequence[Span]) -> list[Span]:
    """Returns the spans, plus spans for the later readings whose rain and lightning are derived from them.

    Those amounts are differences between values of a cumulative counter, so a changed value affects the next
    few. `COUNTER_LOOK_BACK` says how many, for each counter.
    """
    ends = [span._replace(start=span.stop) for span in changed]
    # For each span: the chunks on either side of its end.
    nearest = chunks.within(connection, ends, after=1)
    for counter, needed in COUNTER_LOOK_BACK.items():
        for following, counter_chunks in zip(
            nearest, chunks.with_counter_values(connection, counter, ends, after=needed), strict=True
        ):
            values_seen = 0
            for chunk in counter_chunks:
                if values_seen < needed:
                    following.append(chunk)
                    values_seen += chunk.counts_of(counter)
    dependent = list(changed)
    for span, following in zip(changed, nearest, strict=True):
        # The rain rate is averaged over `RATE_WINDOW`, so a change reaches that much further.
        dependent += [
            span._replace(start=max(chunk.first_time, span.stop), stop=chunk.last_time + RATE_WINDOW)
            for chunk in following
            if chunk.last_time >= span.stop
        ]
    return dependent


def update_days(connection: Connection, changes: DayChanges, zones: TimeZones) -> None:
    """Applies the pending updates to the daily summaries, and then updates the monthly ones."""
    stored = summaries.get_days(connection, changes.keys())
    # These days are recomputed from their hours. `key[:2]` is the location and source, called an origin.
    stale = {
        key: Span(*key[:2], change.day.start, change.day.end)
        for key, change in changes.items()
        if change.method != UpdateMethod.ADD or (key in stored and stored[key].trimmed)
    }
    hours_by_day = dict(zip(stale, summaries.hours_within(connection, list(stale.values())), strict=True))
    days, emptied = {}, []
    for key, change in changes.items():
        previous = stored.get(key)
        if key not in hours_by_day:
            days[key] = Day(
                *change.day, combine([previous.summary, *change.added] if previous else change.added)
            )
        elif hours_by_day[key]:
            summary = combine([hour.summary for hour in hours_by_day[key]])
            if change.method == UpdateMethod.REPLACE or not would_lose_data(previous, summary):
                days[key] = Day(*change.day, summary)
        elif change.method == UpdateMethod.REPLACE:
            emptied.append(key)
    summaries.put_days(connection, days)
    summaries.add_origins(
        connection, {Origin(*key[:2]) for key in days if key in hours_by_day or key not in stored}
    )
    summaries.remove_days(connection, emptied)
    # A month is stored only after it has ended. A newly stored day may be the first one since the previous
    # month ended, so that month is updated too. `ordinal - day.date.day` is that month's last day.
    previous_months = [
        (location, source, ordinal - day.date.day)
        for (location, source, ordinal), day in days.items()
        if (location, source, ordinal) not in stored
    ]
    periods.store_months(connection, [*days, *emptied, *previous_months], zones, clock.now())


def _has_rain_history(tail: Columns, start: Millis) -> bool:
    """Whether `tail` holds all the earlier readings needed to derive the rain from `start` onward."""
    if not has_amounts(tail):
        return True
    # Deriving rain needs earlier counter values. It also needs an earlier reading with a standard field (not
    # just custom sensors), because a reported rain amount covers the time since the last such reading.
    # The last `RATE_WINDOW` before `start` is left out, because the rain rate at `start` is averaged over it
    # and needs readings from before it. Readings older than `LONGEST_GLITCH` are left out too: they are too
    # old to show whether a later drop in a gauge's counter was a brief glitch or a real reset.
    context = tail.between(start - LONGEST_GLITCH, start - RATE_WINDOW)
    return bool(context.has_standard_fields().any()) and not counters_lacking_history(context)


def _read_from_chunks(
    connection: Connection, time_spans: Sequence[Span], zones: TimeZones
) -> dict[Span, Columns]:
    # `only_sealed` leaves out the recent readings that have not been moved into chunks yet.
    return dict(zip(time_spans, series.read(connection, time_spans, zones, only_sealed=True), strict=True))


def _summarize_by_hour(
    readings_by_span: Mapping[Span, Columns], zones: TimeZones
) -> dict[HourKey, tuple[LocalHour, Summary]]:
    """Summarizes the readings by local hour.

    Spans with the same measurement names are summarized in one NumPy pass, which costs little more than one
    span.
    """
    spans_by_names = defaultdict(list)
    for span, readings in readings_by_span.items():
        if len(readings):
            spans_by_names[readings.names].append(span)
    by_hour: dict[HourKey, tuple[LocalHour, Summary]] = {}
    for group in spans_by_names.values():
        hours, starts, offset = {}, [], 0
        for span in group:
            times, position = readings_by_span[span].times.tolist(), 0
            while position < len(times):
                hour = local_hour(times[position], zones[span.location])
                hours[span.location, span.source, hour.start] = hour
                starts.append(offset + position)
                position = bisect_left(times, hour.end, position)
            offset += len(times)
        # `with_temperatures` derives the dew point and the feels-like temperature.
        hour_summaries = summarize(
            with_temperatures(concatenate([readings_by_span[span] for span in group])), starts
        )
        by_hour |= {
            key: (hour, summary) for (key, hour), summary in zip(hours.items(), hour_summaries, strict=True)
        }
    return by_hour


def _day_change(days: DayChanges, hour: HourKey, day: LocalDay) -> DayChange:
    location, source, _ = hour
    key = location, source, day.date.toordinal()
    return days.get(key) or days.setdefault(key, DayChange(day))


def would_lose_data(stored: Hour | Day | None, summary: Summary) -> bool:
    """Whether replacing `stored` with `summary` would lose data.

    The stored summary may be the only remaining record of readings that retention has deleted.
    """
    if stored is None:
        return False
    counts = {name: stats.count for name, stats in summary.stats.items()}
    return summary.readings < stored.summary.readings or (
        stored.trimmed
        and any(counts.get(name, 0) < stats.count for name, stats in stored.summary.stats.items())
    )
