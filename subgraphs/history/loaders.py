"""The history subgraph's resolver context, which loads raw readings, hours, days, months or years in batches.

A source is a station or a weather provider, an origin is a location and a source, and a span is a time range
of one origin. Every read is charged to the request's CPU budget, in work units of about one microsecond, and
is limited to the rows that the remaining budget can pay for.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from enum import Enum
from functools import cached_property, partial
from typing import Any, NamedTuple

import strawberry
from sqlalchemy import Connection

from core import work
from core.clock import DAY, SECOND, Millis, to_datetime
from core.connections import Connections
from core.database.base import Database
from core.errors import BadInputError
from core.events.changes import tag
from core.weather.columns import Columns
from core.weather.derived import with_temperatures
from core.weather.validation import EARLIEST_TIME
from stores import cache_tags, current, locations
from stores.history import periods, summaries
from stores.history.spans import Origin, RowLimits, Span
from stores.history.summaries import Day, Hour, MeasurementNames
from stores.readings import series
from stores.stations import registry
from subgraphs.shared.caching import CacheableContext
from subgraphs.shared.loaders import Loader, MeteredDatabase
from subgraphs.shared.selection import may_select
from subgraphs.shared.weather import SUN_FIELDS

# The most days, and the most points of a time series, that one field may return.
MAX_DAYS = 1830
MAX_POINTS = 10_000
ROW_WORK = 3
"""Work units for each row that is read. More are added for its width and for each decoded measurement."""
# A row's width is estimated from the stored size of its source's latest values. A row costs one more work
# unit for each `BYTES_PER_WORK` of width. Its width divided by `BYTES_PER_MEASUREMENT` estimates how many
# measurements it holds.
BYTES_PER_WORK = 256
BYTES_PER_MEASUREMENT = 32
DECODED_MEASUREMENTS_PER_WORK = 4
SPAN_WORK = 25
"""Work units for each span of hours or days."""
RAW_SPAN_WORK = 500
"""Work units for each span of raw readings, for which whole chunks are decompressed."""
PERIOD_SPAN_WORK = 100
"""Work units for each span of months or years, which takes several SQL statements."""
AGGREGATION_FACTOR = 3
"""Aggregating a row into a month or a year costs this many times as much as reading it."""
PERIOD_SPANS_PER_READ = 10
MIN_ROW_OUTPUT_WORK = 5
"""The least additional work that a row costs when it is converted for the response."""
MIN_ITEM_OUTPUT_WORK = 11
"""The least work that a day or point of the response costs, however many sources' rows it combines."""
# A read replica may still lack a change whose cache invalidation has already been sent, and no message
# reports when it catches up. Responses from a replica are therefore cached only this long.
REPLICA_TTL = SECOND // 2


@strawberry.enum(
    description="The interval between points. RAW returns each reading. Days, months and years follow the "
    "location's time zone."
)
class Step(Enum):
    RAW = "RAW"
    HOUR = "HOUR"
    DAY = "DAY"
    MONTH = "MONTH"
    YEAR = "YEAR"


class Subject(NamedTuple):
    """What history is requested for: a location (by id) or a station (by code)."""

    key: str
    is_station: bool = False


class RangeQuery(NamedTuple):
    """A request for a subject's history from `start` up to, but not including, `stop`.

    Both are timestamps or, for a reader with `by_date`, date ordinals.
    """

    subject: Subject
    start: int
    stop: int


class RowReader(NamedTuple):
    """Describes how to read one kind of row: raw readings, hours, days, months or years."""

    read_spans: Callable[[Connection, list[Span], MeasurementNames, "_Meter"], Sequence[Any]]
    span_work: int
    by_date: bool
    """Whether its spans are given as date ordinals instead of timestamps."""


class _Meter(NamedTuple):
    """Charges a request for the rows that it reads."""

    budget: work.Budget
    row_work: int

    @property
    def limits(self) -> RowLimits:
        # Each limit allows one row too many, which reveals that the range is too large.
        return RowLimits(
            per_span=MAX_POINTS + 1, total=self.budget.left // (self.row_work + MIN_ROW_OUTPUT_WORK) + 1
        )

    def charge(self, rows: int) -> None:
        # If the row limit truncated the read, the request must fail. Otherwise partial data would look like
        # the whole range.
        self.budget.spend(self.row_work * rows if rows < self.limits.total else self.budget.left + 1)


def _read_summaries(
    read_spans: Callable[..., Any],
    connection: Connection,
    spans: list[Span],
    names: MeasurementNames,
    meter: _Meter,
) -> Any:
    loaded = read_spans(connection, spans, meter.limits, names)
    meter.charge(sum(map(len, loaded)))
    return loaded


def _read_periods(
    read_spans: Callable[..., Any],
    connection: Connection,
    spans: list[Span],
    names: MeasurementNames,
    meter: _Meter,
) -> Any:
    """Reads months or years. A row limit would give wrong totals, so the budget is checked
    every few spans.
    """

    def charge(rows: int) -> None:
        meter.budget.spend(AGGREGATION_FACTOR * meter.row_work * rows)

    loaded = []
    for start in range(0, len(spans), PERIOD_SPANS_PER_READ):
        loaded += read_spans(connection, spans[start : start + PERIOD_SPANS_PER_READ], names, charge)
    return loaded


def _read_readings(
    connection: Connection, spans: list[Span], names: MeasurementNames, meter: _Meter
) -> list[Columns | None]:
    """Reads raw readings. The result is None for a span with more than MAX_POINTS of them."""
    counts = series.counts(connection, spans, meter.limits)
    small_spans = [span for span, count in zip(spans, counts, strict=True) if count <= MAX_POINTS]
    meter.charge(sum(min(count, MAX_POINTS + 1) for count in counts))
    zones = locations.time_zones(connection, {span.location for span in small_spans})
    loaded = dict(
        zip(
            small_spans,
            # `with_temperatures` adds the dew point and the feels-like temperature.
            map(with_temperatures, series.read(connection, small_spans, zones, names)),
            strict=True,
        )
    )
    return [loaded.get(span) for span in spans]


READINGS = RowReader(_read_readings, RAW_SPAN_WORK, by_date=False)
HOURS = RowReader(partial(_read_summaries, summaries.hours_within), SPAN_WORK, by_date=False)
DAYS = RowReader(partial(_read_summaries, summaries.days_within), SPAN_WORK, by_date=True)
MONTHS = RowReader(partial(_read_periods, periods.months_within), PERIOD_SPAN_WORK, by_date=True)
YEARS = RowReader(partial(_read_periods, periods.years_within), PERIOD_SPAN_WORK, by_date=True)

BySource = dict[str, Any]
"""A reader's rows, keyed by source."""
Origins = dict[Subject, list[Origin]]
"""The (location, source) pairs that hold each subject's history."""


class Loaders(CacheableContext):
    def __init__(self, database: Database, from_replica: bool = False) -> None:
        super().__init__()
        if from_replica:
            self.expire_at(self.now + REPLICA_TTL)
        # Live readings do not change history before this time. The extra day allows for clock skew.
        self._immutable_before = self.now - cache_tags.PAST_HISTORY_AGE - DAY
        self._database = MeteredDatabase(database)
        self._loaders: dict[tuple[RowReader, MeasurementNames], Loader[RangeQuery, BySource]] = {}

    async def load(self, reader: RowReader, query: RangeQuery, names: MeasurementNames) -> BySource | None:
        """Returns the rows by source, or None for an unknown station.

        The rows may omit measurements that are not listed in `names`.
        """
        if (reader, names) not in self._loaders:
            self._loaders[reader, names] = self._loader(reader, names)
        return await self._loaders[reader, names].load(query)

    async def location(self, subject: Subject) -> locations.Location | None:
        """Returns the subject's location, or None if the query selects nothing that depends on the sun."""
        return await self._locations.load(subject) if may_select(self, SUN_FIELDS) else None

    @cached_property
    def _locations(self) -> Loader[Subject, locations.Location]:
        return Loader(lambda subjects: self._database.read(_locations_of, subjects))

    def _loader(self, reader: RowReader, names: MeasurementNames) -> Loader[RangeQuery, BySource]:
        budget = work.current() or work.Budget()
        # A local date ends at most a day after the same UTC date, so date ranges need another day of margin.
        immutable_before = (
            to_datetime(self._immutable_before - DAY).toordinal()
            if reader.by_date
            else self._immutable_before
        )

        def read(connection: Connection, queries: list[RangeQuery]) -> dict[RangeQuery, BySource]:
            origins = _origins(connection, {query.subject for query in queries})
            for query in queries:
                self.depends_on(*_cache_tags(query, origins, immutable_before, is_raw=reader is READINGS))
            return _read_batch(connection, reader, names, queries, origins, budget)

        return Loader(
            lambda queries: self._database.read_heavy(partial(read, queries=queries)), max_batch=None
        )


def loaders(connections: Connections) -> Callable[[], Loaders]:
    return partial(Loaders, connections.database, connections.settings.history_database_url is not None)


async def load_readings(
    loaders: Loaders, query: RangeQuery, names: MeasurementNames
) -> dict[str, Columns] | None:
    check_order(query)
    by_source = await loaders.load(READINGS, query, names)
    if by_source is not None:
        check_count(
            sum(MAX_POINTS + 1 if rows is None else len(rows) for rows in by_source.values()), Step.RAW
        )
    return by_source


async def load_summaries(
    loaders: Loaders, query: RangeQuery, step: Step, names: MeasurementNames
) -> dict[str, Sequence[Hour | Day]] | None:
    """Returns the summaries that start in the range, by source, or None for an unknown station."""
    check_order(query)
    reader = {Step.HOUR: HOURS, Step.DAY: DAYS, Step.MONTH: MONTHS, Step.YEAR: YEARS}[step]
    subject, start, stop = query
    # The end is clamped because no reading is more than two days in the future, and because a client can
    # request a time beyond the last date that Python supports.
    widened = (
        _covering_dates(subject, start, min(stop, loaders.now + 2 * DAY), step) if reader.by_date else query
    )
    if (by_source := await loaders.load(reader, widened, names)) is None:
        return None
    check_count(max(map(len, by_source.values()), default=0), step)
    if not reader.by_date:
        return by_source
    return {source: [row for row in rows if start <= row.start < stop] for source, rows in by_source.items()}


async def load_days(loaders: Loaders, query: RangeQuery, names: MeasurementNames) -> dict[str, list[Day]]:
    """Returns at least the days in the time range, by source. Only the work budget limits their number."""
    subject, start, stop = query
    days: defaultdict[str, dict[Millis, Day]] = defaultdict(dict)
    # A read returns at most MAX_POINTS rows of a source, so a long range takes several.
    for first in range(start, stop, MAX_DAYS * DAY):
        dates = _covering_dates(subject, first, min(stop, first + MAX_DAYS * DAY), Step.DAY)
        for source, rows in (await loaders.load(DAYS, dates, names) or {}).items():
            days[source] |= {row.start: row for row in rows}
    return {source: list(by_start.values()) for source, by_start in days.items()}


def check_count(points: int, step: Step) -> None:
    if points > MAX_POINTS:
        alternative = {Step.RAW: "`step: HOUR`", Step.HOUR: "`history` or `step: DAY`"}.get(
            step, "`step: MONTH`"
        )
        raise BadInputError(f"the range has more than {MAX_POINTS:,} points; shorten it or use {alternative}")


def _cache_tags(query: RangeQuery, origins: Origins, immutable_before: int, is_raw: bool) -> list[str]:
    """Returns the tags whose publication evicts a cached response to this query.

    A range that ends by `immutable_before` gets the tag `past`, which live readings do not publish.
    """
    subject = query.subject
    if subject not in origins:
        return [tag("station", subject.key)]
    location = origins[subject][0].location if subject.is_station else subject.key
    if query.stop <= immutable_before:
        return [tag("past", location)]
    # A new reading is visible among the raw readings before the history worker publishes the `history` tag.
    # Raw readings therefore also depend on `current`, the tag of the current conditions.
    return [tag("history", location), *[tag("current", location)] * is_raw]


def _read_batch(
    connection: Connection,
    reader: RowReader,
    names: MeasurementNames,
    queries: list[RangeQuery],
    origins: Origins,
    budget: work.Budget,
) -> dict[RangeQuery, BySource]:
    results: dict[RangeQuery, BySource] = {query: {} for query in queries if query.subject in origins}
    budget.spend(reader.span_work * sum(len(origins[query.subject]) for query in results))
    requested = [(query, origin) for query in results for origin in origins[query.subject]]
    widest = max(current.sizes(connection, {origin for _, origin in requested}).values(), default=0)
    decoded_measurements = min(len(names), widest // BYTES_PER_MEASUREMENT)
    meter = _Meter(
        budget, ROW_WORK + decoded_measurements // DECODED_MEASUREMENTS_PER_WORK + widest // BYTES_PER_WORK
    )
    loaded = reader.read_spans(
        connection, [Span(*origin, query.start, query.stop) for query, origin in requested], names, meter
    )
    for (query, origin), rows in zip(requested, loaded, strict=True):
        results[query][origin.source] = rows
    items = sum(
        max((len(rows or ()) for rows in by_source.values()), default=0) for by_source in results.values()
    )
    if MIN_ITEM_OUTPUT_WORK * items > budget.left:
        # Fail now, because building the items would only use up the budget and then fail in the same way.
        budget.spend(MIN_ITEM_OUTPUT_WORK * items)
    return results


def _origins(connection: Connection, subjects: set[Subject]) -> Origins:
    location_ids = [subject.key for subject in subjects if not subject.is_station]
    by_location = summaries.origins_of(connection, location_ids)
    origins = {Subject(id): by_location.get(id, []) for id in location_ids}
    codes = [subject.key for subject in subjects if subject.is_station]
    for code, station in registry.stations_by_code(connection, codes).items():
        origins[Subject(code, is_station=True)] = [Origin(station.location, code)]
    return origins


def _locations_of(connection: Connection, subjects: list[Subject]) -> dict[Subject, locations.Location]:
    ids = {subject: subject.key for subject in subjects if not subject.is_station}
    codes = [subject.key for subject in subjects if subject.is_station]
    for code, station in registry.stations_by_code(connection, codes).items():
        ids[Subject(code, is_station=True)] = station.location
    by_id = locations.by_ids(connection, set(ids.values()))
    return {subject: by_id[id] for subject, id in ids.items() if id in by_id}


def check_order(query: RangeQuery) -> None:
    if query.start > query.stop:
        raise BadInputError("`from` is after `to`; swap them")


def _covering_dates(subject: Subject, start: Millis, stop: Millis, step: Step) -> RangeQuery:
    """Widens a time range to whole days, months or years in every time zone, as date ordinals."""
    stop = max(stop, EARLIEST_TIME)
    first, last = (
        to_datetime(min(max(start, EARLIEST_TIME), stop) - DAY).date(),
        to_datetime(stop + DAY).date(),
    )
    if step is Step.DAY:
        return RangeQuery(subject, first.toordinal(), last.toordinal() + 1)
    period_of = periods.month_of if step is Step.MONTH else periods.year_of
    first_day, _ = period_of(first)
    _, day_after = period_of(last)
    return RangeQuery(subject, first_day.toordinal(), day_after.toordinal())
