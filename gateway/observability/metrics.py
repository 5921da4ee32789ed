"""Counts and times operations and subgraph fetches.

The figures are plain numbers, which are converted to Prometheus metrics only when `/metrics` is scraped.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable, Mapping
from time import monotonic

from core.http.graphql import RejectedRequestError
from gateway.errors import RequestError, has_server_error
from gateway.observability.traffic import ANONYMOUS_OPERATION
from gateway.subgraphs.protocol import Caller, Json, Subgraph

BUCKET_BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0)
"""The upper bounds of the latency histograms' buckets, in seconds."""
# Clients choose operation names, so their number and length are capped to limit label cardinality.
MAX_OPERATIONS = 200
MAX_NAME_LENGTH = 100
OTHER_OPERATIONS = "(other)"
REJECTED_REQUESTS = "(refused)"


class MetricSeries:
    """The latency histogram and error counts of one operation name or one subgraph."""

    __slots__ = ("buckets", "errors", "failures", "seconds")

    def __init__(self) -> None:
        # The number of durations in each bucket, not cumulative. The last bucket has no upper bound.
        self.buckets = [0] * (len(BUCKET_BOUNDS) + 1)
        self.errors = 0
        self.failures = 0
        """How many of the `errors` were caused by the server and not by the caller."""
        # The sum of all durations.
        self.seconds = 0.0

    def add(self, started_at: float) -> None:
        seconds = monotonic() - started_at
        self.buckets[bisect_left(BUCKET_BOUNDS, seconds)] += 1
        self.seconds += seconds

    def add_response(self, started_at: float, response: Json) -> None:
        self.add(started_at)
        if errors := response.get("errors"):
            self.errors += 1
            self.failures += has_server_error(errors)

    def add_exception(self, started_at: float, error: BaseException) -> None:
        self.add(started_at)
        self.errors += 1
        if isinstance(error, RequestError):
            self.failures += has_server_error(error.errors)
        elif isinstance(error, RejectedRequestError):
            self.failures += error.status >= 500
        else:  # A cancellation means that the caller gave up, which is not a server failure.
            self.failures += isinstance(error, Exception)


class GatewayMetrics:
    def __init__(self) -> None:
        self.operations = {
            name: MetricSeries() for name in (ANONYMOUS_OPERATION, OTHER_OPERATIONS, REJECTED_REQUESTS)
        }
        self.rejected = self.operations[REJECTED_REQUESTS]
        """The series of requests that were rejected before their operation name was known."""
        self.subgraphs: defaultdict[str, MetricSeries] = defaultdict(MetricSeries)

    def for_operation(self, name: str | None) -> MetricSeries:
        name = (name or ANONYMOUS_OPERATION)[:MAX_NAME_LENGTH]
        if series := self.operations.get(name):
            return series
        if len(self.operations) >= MAX_OPERATIONS:
            return self.operations[OTHER_OPERATIONS]
        return self.operations.setdefault(name, MetricSeries())

    def wrap(self, subgraphs: Mapping[str, Subgraph]) -> dict[str, Subgraph]:
        return {
            name: _MeasuredSubgraph(subgraph, self.subgraphs[name]) for name, subgraph in subgraphs.items()
        }


class _MeasuredSubgraph:
    def __init__(self, subgraph: Subgraph, series: MetricSeries) -> None:
        self._subgraph = subgraph
        self._series = series

    async def fetch(self, query: str, variables: Json, caller: Caller, *, mutation: bool) -> Json:
        started_at = monotonic()
        try:
            response = await self._subgraph.fetch(query, variables, caller, mutation=mutation)
        except Exception as error:
            self._series.add_exception(started_at, error)
            raise
        self._series.add_response(started_at, response)
        return response

    def subscribe(
        self, query: str, variables: Json, caller: Caller, on_subscribed: Callable[[], None] = lambda: None
    ) -> AsyncGenerator[Json, None]:
        """Subscribes without measuring. `on_subscribed` is called once the subgraph accepts the
        subscription.
        """
        return self._subgraph.subscribe(query, variables, caller, on_subscribed)
