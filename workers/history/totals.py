"""Brings hours up to date with the chunks, days with the hours, and months with the days."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

from sqlalchemy import Connection

from core import clock
from core.clock import Millis
from core.weather.columns import Columns, concatenate
from core.weather.derived import LOOK_BACK, has_amounts, lacking_counts, with_amounts, with_temperatures
from core.weather.local_time import LocalDay, LocalHour, local_hour
from core.weather.rain import LONGEST_GLITCH, RATE_WINDOW
from core.weather.summary import Summary, combine, summarize
from stores import locations
from stores.history import periods, spans, summaries
from stores.history.spans import Origin, Span
from stores.history.summaries import Day, DayKey, Hour, HourKey
from stores.readings import chunks, series

Zones = Mapping[str, str]


class Method(IntEnum):
    FOLD = 0
    """For readings that come after all the others of their source."""
    RECOMPUTE = 1
    """The result replaces what is stored only if it covers at least as many readings."""
    REPLACE = 2
    """After a retraction, the result stands however little is left."""


@dataclass(slots=True)
class DayChange:
    day: LocalDay
    method: Method = Method.FOLD
    added: list[Summary] = field(default_factory=list)


DayChanges = dict[DayKey, DayChange]


def zones_of(connection: Connection, ids: set[str]) -> Zones:
    zones = locations.time_zones(connection, ids)
    if unknown := ids - zones.keys():
        raise LookupError(f"there is no location {min(unknown)} to take a time zone from; add it and replay")
    return zones


def fold(connection: Connection, tails: Mapping[Span, Columns], zones: Zones, days: DayChanges) -> list[Span]:
    """Adds the spans' readings to their hours. Returns the trimmed hours, which cannot be added to."""
    in_hand = {
        span: with_amounts(tail.merged(), zones[span.location]).between(span.start, span.stop)
        for span, tail in tails.items()
        if _has_context(tail, span.start)
    }
    new = _hours_of(
        in_hand | _read(connection, [span for span in tails if span not in in_hand], zones), zones
    )
    stored = summaries.get_hours(connection, new.keys())
    hours, trimmed = {}, []
    for key, (hour, added) in new.items():
        before = stored.get(key)
        if before and before.trimmed:
            trimmed.append(Span(*key, hour.end))
        else:
            hours[key] = Hour(hour.start, hour.end, combine([before.summary, added]) if before else added)
            _change_of(days, key, hour.day).added.append(added)
    summaries.put_hours(connection, hours)
    return trimmed


def recompute(
    connection: Connection,
    changed: Sequence[Span],
    zones: Zones,
    days: DayChanges,
    replaced: Collection[HourKey] = (),
) -> None:
    """Sums up again the hours that the spans touch. The `replaced` ones among them may shrink or go."""
    whole_hours = [
        Span(
            location,
            source,
            local_hour(start, zones[location]).start,
            local_hour(stop - 1, zones[location]).end,
        )
        for location, source, start, stop in changed
    ]
    new = _hours_of(_read(connection, spans.joined(whole_hours), zones), zones)
    stored = summaries.get_hours(connection, new.keys())
    hours = {}
    for key, (hour, summary) in new.items():
        if key in replaced or not would_lose(stored.get(key), summary):
            hours[key] = Hour(hour.start, hour.end, summary)
            change = _change_of(days, key, hour.day)
            change.method = max(change.method, Method.RECOMPUTE)
    for key in replaced:
        _change_of(days, key, local_hour(key[2], zones[key[0]]).day).method = Method.REPLACE
    summaries.put_hours(connection, {key: hour for key, hour in hours.items() if hour != stored.get(key)})
    summaries.remove_hours(connection, [key for key in replaced if key not in new])


def with_dependents(connection: Connection, changed: Sequence[Span]) -> list[Span]:
    """The spans, and those of the later readings whose amounts and rain rate are derived from them."""
    ends = [span._replace(start=span.stop) for span in changed]
    nearest = chunks.within(connection, ends, after=1)
    for counter, needed in LOOK_BACK.items():
        for following, counted in zip(
            nearest, chunks.with_counts(connection, counter, ends, after=needed), strict=True
        ):
            counts = 0
            for chunk in counted:
                if counts < needed:
                    following.append(chunk)
                    counts += chunk.counts_of(counter)
    dependent = list(changed)
    for span, following in zip(changed, nearest, strict=True):
        dependent += [
            span._replace(start=max(chunk.first_time, span.stop), stop=chunk.last_time + RATE_WINDOW)
            for chunk in following
            if chunk.last_time >= span.stop
        ]
    return dependent


def update_days(connection: Connection, changes: DayChanges, zones: Zones) -> None:
    stored = summaries.get_days(connection, changes.keys())
    stale = {
        key: Span(key[0], key[1], change.day.start, change.day.end)
        for key, change in changes.items()
        if change.method != Method.FOLD or (key in stored and stored[key].trimmed)
    }
    reread = dict(zip(stale, summaries.hours_within(connection, list(stale.values())), strict=True))
    days, emptied = {}, []
    for key, change in changes.items():
        before = stored.get(key)
        if key not in reread:
            days[key] = Day(*change.day, combine([before.summary, *change.added] if before else change.added))
        elif reread[key]:
            summary = combine([hour.summary for hour in reread[key]])
            if change.method == Method.REPLACE or not would_lose(before, summary):
                days[key] = Day(*change.day, summary)
        elif change.method == Method.REPLACE:
            emptied.append(key)
    summaries.put_days(connection, days)
    summaries.add_origins(
        connection, {Origin(*key[:2]) for key in days if key in reread or key not in stored}
    )
    summaries.remove_days(connection, emptied)
    # A new day may be the first since the month before has ended.
    earlier = [(*key[:2], key[2] - day.date.day) for key, day in days.items() if key not in stored]
    periods.store_months(connection, [*days, *emptied, *earlier], zones, clock.now())


def _has_context(tail: Columns, start: Millis) -> bool:
    """Whether it holds all the earlier readings that the rain from `start` on is derived from."""
    if not has_amounts(tail):
        return True
    earlier = tail.between(start - LONGEST_GLITCH, start - RATE_WINDOW)
    return bool(earlier.have_fields().any()) and not lacking_counts(earlier)


def _read(connection: Connection, wanted: Sequence[Span], zones: Zones) -> dict[Span, Columns]:
    return dict(zip(wanted, series.read(connection, wanted, zones, only_sealed=True), strict=True))


def _hours_of(found: Mapping[Span, Columns], zones: Zones) -> dict[HourKey, tuple[LocalHour, Summary]]:
    """Sources with the same measurements are summed up together, which costs little more than one of them."""
    alike = defaultdict(list)
    for span, readings in found.items():
        if len(readings):
            alike[readings.names].append(span)
    summed: dict[HourKey, tuple[LocalHour, Summary]] = {}
    for group in alike.values():
        hours, starts, offset = {}, [], 0
        for span in group:
            times, position = found[span].times.tolist(), 0
            while position < len(times):
                hour = local_hour(times[position], zones[span.location])
                hours[span.location, span.source, hour.start] = hour
                starts.append(offset + position)
                position = bisect_left(times, hour.end, position)
            offset += len(times)
        made = summarize(with_temperatures(concatenate([found[span] for span in group])), starts)
        summed |= {key: (hour, summary) for (key, hour), summary in zip(hours.items(), made, strict=True)}
    return summed


def _change_of(days: DayChanges, hour: HourKey, day: LocalDay) -> DayChange:
    key = hour[0], hour[1], day.date.toordinal()
    return days.get(key) or days.setdefault(key, DayChange(day))


def would_lose(stored: Hour | Day | None, summary: Summary) -> bool:
    """What is stored may be all that is left of readings that have been trimmed."""
    if stored is None:
        return False
    counts = {name: stats.count for name, stats in summary.stats.items()}
    return summary.readings < stored.summary.readings or (
        stored.trimmed
        and any(counts.get(name, 0) < stats.count for name, stats in stored.summary.stats.items())
    )
