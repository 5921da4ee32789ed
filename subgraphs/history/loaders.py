"""What one answer of the history subgraph reads, in batches and within a bound."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy import Connection

from core import work
from core.changes import tag
from core.clock import DAY, SECOND, to_datetime
from core.connections import Connections
from core.database.base import Database
from core.weather.columns import Columns
from core.weather.derived import with_temperatures
from stores import current, locations, stations, tags
from stores.history import periods, summaries
from stores.history.spans import Limits, Origin, Span
from stores.history.summaries import Names
from stores.readings import series
from subgraphs.shared.caching import Cacheable
from subgraphs.shared.loading import Loader, MeteredDatabase

MAX_DAYS = 1830
MAX_POINTS = 10_000
READ_WORK = 3
"""For each row that is read. More is added for the row's width, and for each measurement that is decoded."""
# The width is estimated from the size of the source's newest values.
BYTES_PER_WORK = 256
BYTES_PER_NAME = 32
SPAN_WORK = 25
"""For each range of each source."""
RAW_SPAN_WORK = 500
"""Likewise for raw readings, of which whole chunks are unpacked."""
PERIOD_SPAN_WORK = 100
"""Likewise for months and years, which take several statements."""
SUMMING_FACTOR = 3
"""A row that is summed up into a month or a year costs this many times as much as reading it."""
PERIOD_SPANS_AT_ONCE = 10
LEAST_ANSWER_WORK = 5
"""A row costs at least this much more once it enters the answer."""
LEAST_ITEM_WORK = 11
"""So does each day or point of the answer, however many sources' rows it is made of."""
# A replica may not yet hold a change that has been announced, and nothing says when it does.
REPLICA_LIFE = SECOND // 2


class Subject(NamedTuple):
    """A location by its id, or a station by its code."""

    key: str
    is_station: bool = False


class Question(NamedTuple):
    subject: Subject
    start: int
    stop: int


class Reader(NamedTuple):
    """How one kind of row is read."""

    within: Callable[[Connection, list[Span], Names, "_Meter"], Sequence[Any]]
    span_work: int
    by_date: bool
    """Its spans are of date ordinals, not of times."""


class _Meter(NamedTuple):
    """Charges a request for the rows that it reads."""

    budget: work.Budget
    row_work: int

    @property
    def limits(self) -> Limits:
        return Limits(each=MAX_POINTS + 1, total=self.budget.left // (self.row_work + LEAST_ANSWER_WORK) + 1)

    def charge(self, rows: int) -> None:
        # A read that was cut short must end the request, since its rows would pass for the whole range.
        self.budget.spend(self.row_work * rows if rows < self.limits.total else self.budget.left + 1)


def _summaries(
    within: Callable[..., Any], connection: Connection, spans: list[Span], names: Names, meter: _Meter
) -> Any:
    found = within(connection, spans, meter.limits, names)
    meter.charge(sum(map(len, found)))
    return found


def _periods(
    within: Callable[..., Any], connection: Connection, spans: list[Span], names: Names, meter: _Meter
) -> Any:
    """A few spans at a time, because a month cannot be summed up from days that a limit has cut short."""

    def charge(rows: int) -> None:
        meter.budget.spend(SUMMING_FACTOR * meter.row_work * rows)

    found = []
    for start in range(0, len(spans), PERIOD_SPANS_AT_ONCE):
        found += within(connection, spans[start : start + PERIOD_SPANS_AT_ONCE], names, charge)
    return found


def _readings(connection: Connection, spans: list[Span], names: Names, meter: _Meter) -> list[Columns | None]:
    """None for a span with too many to answer with."""
    counts = series.counts(connection, spans, meter.limits)
    wanted = [span for span, count in zip(spans, counts, strict=True) if count <= MAX_POINTS]
    meter.charge(sum(min(count, MAX_POINTS + 1) for count in counts))
    zones = locations.time_zones(connection, {span.location for span in wanted})
    found = dict(
        zip(wanted, map(with_temperatures, series.read(connection, wanted, zones, names)), strict=True)
    )
    return [found.get(span) for span in spans]


READINGS = Reader(_readings, RAW_SPAN_WORK, by_date=False)
HOURS = Reader(partial(_summaries, summaries.hours_within), SPAN_WORK, by_date=False)
DAYS = Reader(partial(_summaries, summaries.days_within), SPAN_WORK, by_date=True)
MONTHS = Reader(partial(_periods, periods.months_within), PERIOD_SPAN_WORK, by_date=True)
YEARS = Reader(partial(_periods, periods.years_within), PERIOD_SPAN_WORK, by_date=True)

BySource = dict[str, Any]
"""What a reader gives for each source's span."""
Origins = dict[Subject, list[Origin]]


class Loaders(Cacheable):
    def __init__(self, database: Database, from_replica: bool = False) -> None:
        super().__init__()
        if from_replica:
            self.holds_until(self.now + REPLICA_LIFE)
        # A day to spare, for the worker's clock. A local date ends at most a day after the UTC one.
        self._settled = self.now - tags.SETTLED_AFTER - DAY
        self._database = MeteredDatabase(database)
        self._loaders: dict[tuple[Reader, Names], Loader[Question, BySource]] = {}

    async def load(self, reader: Reader, question: Question, names: Names) -> BySource | None:
        """None for an unknown station. Measurements other than those named may be left out."""
        if (reader, names) not in self._loaders:
            self._loaders[reader, names] = self._loader(reader, names)
        return await self._loaders[reader, names].load(question)

    def _loader(self, reader: Reader, names: Names) -> Loader[Question, BySource]:
        budget = work.current() or work.Budget()
        # No live reading alters a range that stops by then.
        settled = to_datetime(self._settled - DAY).toordinal() if reader.by_date else self._settled

        def read(connection: Connection, questions: list[Question]) -> dict[Question, BySource]:
            origins = _origins(connection, {question.subject for question in questions})
            for question in questions:
                self.depends_on(*_tags(question, origins, settled, is_raw=reader is READINGS))
            return _answer(connection, reader, names, questions, origins, budget)

        return Loader(
            lambda questions: self._database.read_history(partial(read, questions=questions)), max_batch=None
        )


def loaders(connections: Connections) -> Callable[[], Loaders]:
    return partial(Loaders, connections.database, connections.settings.history_database_url is not None)


def _tags(question: Question, origins: Origins, settled: int, is_raw: bool) -> list[str]:
    subject = question.subject
    if subject not in origins:
        return [tag("station", subject.key)]
    location = origins[subject][0].location if subject.is_station else subject.key
    if question.stop <= settled:
        return [tag("past", location)]
    # A new reading shows among the raw ones before the history worker has announced it.
    return [tag("history", location), *[tag("current", location)] * is_raw]


def _answer(
    connection: Connection,
    reader: Reader,
    names: Names,
    questions: list[Question],
    origins: Origins,
    budget: work.Budget,
) -> dict[Question, BySource]:
    answers: dict[Question, BySource] = {each: {} for each in questions if each.subject in origins}
    budget.spend(reader.span_work * sum(len(origins[question.subject]) for question in answers))
    asked = [(question, origin) for question in answers for origin in origins[question.subject]]
    widest = max(current.sizes(connection, {origin for _, origin in asked}).values(), default=0)
    meter = _Meter(
        budget, READ_WORK + min(len(names), widest // BYTES_PER_NAME) // 4 + widest // BYTES_PER_WORK
    )
    found = reader.within(
        connection, [Span(*origin, each.start, each.stop) for each, origin in asked], names, meter
    )
    for (question, origin), own in zip(asked, found, strict=True):
        answers[question][origin.source] = own
    items = sum(
        max((len(own or ()) for own in by_source.values()), default=0) for by_source in answers.values()
    )
    if LEAST_ITEM_WORK * items > budget.left:
        # Building them would only spend the rest of the budget before the same refusal.
        budget.spend(LEAST_ITEM_WORK * items)
    return answers


def _origins(connection: Connection, subjects: set[Subject]) -> Origins:
    places = [subject.key for subject in subjects if not subject.is_station]
    by_location = summaries.origins_of(connection, places)
    origins = {Subject(place): by_location.get(place, []) for place in places}
    codes = [subject.key for subject in subjects if subject.is_station]
    for code, station in stations.by_codes(connection, codes).items():
        origins[Subject(code, is_station=True)] = [Origin(station.location, code)]
    return origins
