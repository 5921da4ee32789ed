"""What one answer of the history subgraph reads, in batches and within a bound."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

from sqlalchemy import Connection

from core import work
from core.changes import tag
from core.clock import DAY, SECOND, to_datetime
from core.connections import Connections
from core.database.base import Database
from stores import stations, tags
from stores.history import raw, summaries
from stores.history.spans import Limits, Origin, Span
from subgraphs.shared.caching import Cacheable
from subgraphs.shared.loading import Loader, MeteredDatabase

T = TypeVar("T")

MAX_DAYS = 1830
MAX_POINTS = 10_000
READ_WORK = 5
"""For each row that is read."""
SPAN_WORK = 25
"""For each range of each source."""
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


BySource = dict[str, list[T]]
Origins = dict[Subject, list[Origin]]
Within = Callable[[Connection, Sequence[Span], Limits], list[list[T]]]


class Loaders(Cacheable):
    """Each loader answers None for an unknown station."""

    def __init__(self, database: Database, from_replica: bool = False) -> None:
        super().__init__()
        if from_replica:
            self.holds_until(self.now + REPLICA_LIFE)
        # A day to spare, for the worker's clock. A local date ends at most a day after the UTC one.
        self._settled = self.now - tags.SETTLED_AFTER - DAY
        self._database = MeteredDatabase(database)

    @cached_property
    def days(self) -> Loader[Question, BySource[summaries.Day]]:
        return self._loader(summaries.days_within, to_datetime(self._settled - DAY).toordinal())

    @cached_property
    def hours(self) -> Loader[Question, BySource[summaries.Hour]]:
        return self._loader(summaries.hours_within, self._settled)

    @cached_property
    def readings(self) -> Loader[Question, BySource[raw.RawReading]]:
        """Each source's begin with the reading before the range, which is when the first rain began."""
        return self._loader(partial(raw.within, before=1), self._settled)

    def _loader(self, within: Within[T], settled: int) -> Loader[Question, BySource[T]]:
        """No live reading alters a range that stops by `settled`."""
        budget = work.current() or work.Budget()

        def read(connection: Connection, questions: list[Question]) -> dict[Question, BySource[T]]:
            origins = _origins(connection, {question.subject for question in questions})
            self.depends_on(*(_tag(question, origins, settled) for question in questions))
            return _answer(connection, within, questions, origins, budget)

        return Loader(
            lambda questions: self._database.read_history(partial(read, questions=questions)), max_batch=None
        )


def loaders(connections: Connections) -> Callable[[], Loaders]:
    return partial(Loaders, connections.database, connections.settings.history_database_url is not None)


def _tag(question: Question, origins: Origins, settled: int) -> str:
    subject = question.subject
    if subject not in origins:
        return tag("station", subject.key)
    location = origins[subject][0].location if subject.is_station else subject.key
    return tag("past" if question.stop <= settled else "history", location)


def _answer(
    connection: Connection,
    within: Within[T],
    questions: list[Question],
    origins: Origins,
    budget: work.Budget,
) -> dict[Question, BySource[T]]:
    answers: dict[Question, BySource[T]] = {each: {} for each in questions if each.subject in origins}
    budget.spend(SPAN_WORK * sum(len(origins[question.subject]) for question in answers))
    asked = [(question, origin) for question in answers for origin in origins[question.subject]]
    affordable = budget.left // (READ_WORK + LEAST_ANSWER_WORK)
    limits = Limits(each=MAX_POINTS + 1, total=affordable + 1)
    found = within(connection, [Span(*origin, each.start, each.stop) for each, origin in asked], limits)
    count = sum(map(len, found))
    # A read that was cut short must end the request, since its rows would pass for the whole range.
    budget.spend(READ_WORK * count if count <= affordable else budget.left + 1)
    for (question, origin), own in zip(asked, found, strict=True):
        answers[question][origin.source] = own
    items = sum(max(map(len, by_source.values()), default=0) for by_source in answers.values())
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
