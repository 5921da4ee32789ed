"""A planned subscription, and what the gateway has been told of its root field."""

from collections.abc import Awaitable, Callable, Mapping, Set
from dataclasses import dataclass, field

from gateway.operation import Operation
from gateway.planner.plan import Plan
from gateway.subgraph import Caller, Json, Subgraph
from gateway.subscriptions.root_fetch import RootFetch


@dataclass(frozen=True, slots=True)
class Source:
    operation: Operation
    values: Json
    """The coerced variable values."""
    plan: Plan
    root: RootFetch | None
    """None if the caller is not authorized for the root field."""
    subgraphs: Mapping[str, Subgraph]
    answer: Callable[[Json | None, Caller], Awaitable[Json]]
    """Fetches an event's entity fields from other subgraphs, and shapes the client's response."""


@dataclass(frozen=True, slots=True)
class Traits:
    """Properties of a subscription root field that a supergraph cannot express."""

    latest_only: bool = False
    """Whether the stream starts with the current state, and each event supersedes the previous one."""
    is_public: Callable[[Json], bool] = lambda _: False
    """Given the field's arguments, returns whether every caller receives the same events."""
    present_cursor: str | None = None
    """A query to the field's subgraph, whose only value is the cursor of the current position."""


@dataclass(frozen=True, slots=True)
class Catalog:
    """What the application tells the gateway about its subscription fields and subgraphs."""

    fields: Mapping[str, Traits] = field(default_factory=dict)
    impersonal_subgraphs: Set[str] = frozenset()
    """The subgraphs whose unprotected fields have the same value for every caller."""

    def traits_of(self, subscription: Source) -> Traits:
        return self.fields.get(subscription.root.name if subscription.root else "", Traits())

    def audience(self, subscription: Source, caller: Caller) -> Caller:
        """Returns the caller that the subgraph sees.

        A public subscription runs without an identity, so that different callers can share it.
        """
        is_public = (
            subscription.root is not None
            and not subscription.plan.requirements
            and all(fetch.subgraph in self.impersonal_subgraphs for fetch in subscription.plan.stages[0])
            and self.traits_of(subscription).is_public(subscription.root.arguments(subscription.values))
        )
        return Caller(caller.headers) if is_public else caller
