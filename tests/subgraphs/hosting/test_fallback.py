"""What the fast executor cannot run goes through `schema.execute`, with the same protections.

The tests in test_local.py and test_random_queries.py also run on the fallback.
"""

import asyncio
import sys
from collections import UserDict
from collections.abc import AsyncGenerator
from contextlib import aclosing
from importlib import import_module
from types import SimpleNamespace

import pytest
import strawberry
from graphql.execution import Executor
from strawberry.directive import DirectiveLocation, DirectiveValue
from strawberry.extensions import FieldExtension, QueryDepthLimiter, SchemaExtension
from strawberry.federation import Schema
from strawberry.permission import BasePermission
from strawberry.schema.config import StrawberryConfig
from strawberry.schema.schema import StrawberryGraphQLCoreExecutionContext
from strawberry.schema.schema_converter import GraphQLCoreConverter

from core import work
from core.http.graphql import Caller
from core.security.identity import Identity
from core.work import Budget, WorkLimitError
from subgraphs.hosting import fast_path
from subgraphs.hosting.fallback import FallbackExecutor
from subgraphs.hosting.local import LocalSubgraph
from subgraphs.shared.access import require_user

ANN = Caller(identity=Identity("user:ann", 2**50))
LIMIT = 20_000


class Shout(FieldExtension):
    def resolve(self, next_, source, info, **kwargs):
        return next_(source, info, **kwargs).upper()


class SignedIn(BasePermission):
    message = "Sign in."
    error_extensions = {"code": "UNAUTHENTICATED"}  # noqa: RUF012

    def has_permission(self, source, info, **kwargs):
        return info.context.identity is not None


class ShoutEverything(SchemaExtension):
    def resolve(self, _next, root, info, *args, **kwargs):
        value = _next(root, info, *args, **kwargs)
        return value.upper() if isinstance(value, str) else value


@strawberry.directive(locations=[DirectiveLocation.FIELD])
def upper(value: DirectiveValue[str]) -> str:
    return value.upper()


@strawberry.interface
class Named:
    loud: str = "hail"


@strawberry.type
class Note(Named):
    text: str = "hail"
    loud: str = strawberry.field(default="hail", extensions=[Shout()])
    private: str | None = strawberry.field(default="secret", permission_classes=[SignedIn])

    @strawberry.field
    def counted(self, info: strawberry.Info) -> int:
        info.context.calls.append(1)
        return 1


@strawberry.type
class Query:
    @strawberry.field
    def notes(self, count: int = 2) -> list[Note]:
        return [Note()] * count

    @strawberry.field
    def named(self) -> Named:
        return Note()

    @strawberry.field
    def me(self, info: strawberry.Info) -> str | None:
        return require_user(info).id

    @strawberry.field
    def bug(self) -> str | None:
        raise KeyError("password=hunter2")


@strawberry.type
class Subscription:
    @strawberry.subscription
    async def notes(self, counts: list[int]) -> AsyncGenerator[list[Note], None]:
        for count in counts:
            assert work.current() is None, "a task that the source starts would inherit an event's budget"
            yield [Note()] * count


def host(schema_class=Schema, **options):
    """Returns a subgraph, and a list that gains an item whenever `Note.counted` is resolved."""
    schema, calls = schema_class(Query, subscription=Subscription, federation_version="2.9", **options), []

    def make_context():
        return SimpleNamespace(calls=calls, cache_hint=lambda fields: {"tags": sorted(fields)})

    return LocalSubgraph(schema, make_context, LIMIT), calls


async def fetch(subgraph, query, caller=None):
    return await subgraph.fetch(query, {}, caller or Caller(), mutation=False)


def codes(response):
    return [error["extensions"]["code"] for error in response["errors"]]


@pytest.fixture
def fallbacks(monkeypatch):
    """A list that gains an item whenever the fallback runs an operation."""
    runs, run = [], FallbackExecutor.run
    monkeypatch.setattr(FallbackExecutor, "run", lambda self, budget: runs.append(1) or run(self, budget))
    return runs


@pytest.mark.parametrize("name", ["alert", "feed", "history", "location", "station", "trending", "user"])
def test_every_real_subgraph_runs_all_its_fields_on_the_fast_executor(name):
    """This fails after a library upgrade that would otherwise only make the server slower."""
    assert not fast_path.FastPath(import_module(f"subgraphs.{name}.schema").schema)._customized_fields


class OwnExecute(Schema):
    async def execute(self, query, *args, **kwargs):
        return await super().execute(query.replace("text", "text: loud"), *args, **kwargs)


class OwnExecutor(StrawberryGraphQLCoreExecutionContext):
    def complete_leaf_value(self, return_type, result):
        return result.upper()


@pytest.mark.parametrize(
    "options",
    [
        {"extensions": [ShoutEverything]},
        {"schema_class": OwnExecute},
        {"execution_context_class": OwnExecutor},
        {"config": StrawberryConfig(default_resolver=lambda source, name: getattr(source, name).upper())},
    ],
    ids=lambda options: next(iter(options)),
)
async def test_a_customization_of_the_whole_schema_takes_effect(options, caplog):
    subgraph, _ = host(**options)
    assert (await fetch(subgraph, "{ notes { text } }"))["data"] == {"notes": [{"text": "HAIL"}] * 2}
    assert "falls back" in caplog.text


@pytest.mark.parametrize("selection", ["text: loud", "text @upper", "... on Named { text: loud }"])
async def test_only_the_operations_that_use_a_field_extension_or_a_directive_fall_back(selection, fallbacks):
    subgraph, _ = host(directives=[upper])
    assert (await fetch(subgraph, "{ notes { text } }"))["data"] == {"notes": [{"text": "hail"}] * 2}
    assert not fallbacks
    response = await fetch(subgraph, f"{{ notes {{ {selection} }} }}")
    assert response["data"] == {"notes": [{"text": "HAIL"}] * 2}


async def test_a_permission_class_protects_a_field_that_has_no_resolver():
    subgraph, _ = host()
    response = await fetch(subgraph, "{ notes { private } }")
    assert response["data"] == {"notes": [{"private": None}] * 2}
    assert codes(response) == ["UNAUTHENTICATED"] * 2
    assert (await fetch(subgraph, "{ notes { private } }", ANN))["data"] == {
        "notes": [{"private": "secret"}] * 2
    }


async def test_an_extensions_validation_rule_rejects_a_query():
    subgraph, _ = host(extensions=[lambda: QueryDepthLimiter(max_depth=0)])
    assert codes(await fetch(subgraph, "{ notes { text } }")) == ["GRAPHQL_VALIDATION_FAILED"]


async def test_defer_is_rejected_because_a_response_is_sent_in_one_piece():
    subgraph, _ = host(config=StrawberryConfig(enable_experimental_incremental_execution=True))
    assert codes(await fetch(subgraph, "{ named { ... @defer { loud } } }")) == ["GRAPHQL_VALIDATION_FAILED"]
    assert (await fetch(subgraph, "{ named { loud } }"))["data"] == {"named": {"loud": "HAIL"}}


async def test_a_response_that_an_extension_may_have_changed_gets_no_cache_hint():
    subgraph, _ = host(extensions=[ShoutEverything])
    assert "extensions" not in await fetch(subgraph, "{ notes { text } }")


def remove_a_private_name(monkeypatch):
    monkeypatch.delattr("strawberry.execution.optimized_is_awaitable")
    monkeypatch.delitem(sys.modules, fast_path.__name__)


def flag_every_resolver(flag):
    def change(monkeypatch):
        from_resolver = GraphQLCoreConverter.from_resolver

        def flagged(self, field):
            resolver = from_resolver(self, field)
            resolver._is_default = flag
            return resolver

        monkeypatch.setattr(GraphQLCoreConverter, "from_resolver", flagged)

    return change


def add_a_parameter_to_a_hook(monkeypatch):
    complete = Executor.complete_iterable_value
    monkeypatch.setattr(Executor, "complete_iterable_value", lambda *args, new=None: complete(*args))
    monkeypatch.setattr(
        Executor,
        "complete_list_value",
        lambda self, type_, *args: self.complete_iterable_value(type_.of_type, *args, new=1),
    )


def stop_calling_a_hook(monkeypatch):
    complete = Executor.complete_iterable_value
    monkeypatch.setattr(
        Executor, "complete_list_value", lambda self, type_, *args: complete(self, type_.of_type, *args)
    )


def change_a_private_cache(monkeypatch):
    initialize = Executor.__init__

    def with_other_cache(self, *args, **kwargs):
        initialize(self, *args, **kwargs)
        self._relevant_sub_fields = UserDict()

    monkeypatch.setattr(Executor, "__init__", with_other_cache)


def hide_the_graphql_core_schema(monkeypatch):
    """Strawberry itself still finds it, as it would under a new name."""

    def read(schema):
        if sys._getframe(1).f_globals["__name__"].startswith("subgraphs."):
            raise AttributeError("_schema")
        return schema.renamed

    hidden = property(read, lambda schema, value: setattr(schema, "renamed", value))
    monkeypatch.setattr(Schema, "_schema", hidden, raising=False)


LIBRARY_CHANGES = {
    "an import fails": remove_a_private_name,
    "`_schema` is missing": hide_the_graphql_core_schema,
    "`_is_default` is never set": flag_every_resolver(False),
    "`_is_default` is always set": flag_every_resolver(True),
    "a hook has a new parameter": add_a_parameter_to_a_hook,
    "a hook is not called": stop_calling_a_hook,
    "a private cache has another type": change_a_private_cache,
}


@pytest.mark.parametrize("change", LIBRARY_CHANGES)
async def test_another_library_version_falls_back_and_gives_the_same_response(change, monkeypatch, fallbacks):
    query = "{ notes { text counted } rows: notes { text } }"
    expected = await fetch(host()[0], query)
    assert expected["extensions"]["cache"]
    assert not fallbacks
    LIBRARY_CHANGES[change](monkeypatch)
    assert await fetch(host()[0], query) == expected
    assert fallbacks


async def test_the_fallback_enforces_access_rules_and_masks_errors(caplog):
    subgraph, _ = host(extensions=[SchemaExtension])
    caplog.clear()
    response = await fetch(subgraph, "{ me bug }")
    assert codes(response) == ["UNAUTHENTICATED", "INTERNAL_SERVER_ERROR"]
    assert "hunter2" not in str(response)
    assert [record.name for record in caplog.records] == ["subgraphs.hosting.errors"]
    assert await fetch(subgraph, "{ me }", ANN) == {"data": {"me": "user:ann"}}


@pytest.mark.parametrize(("count", "most_calls"), [(2_000, 1_000), (100_000, 0)])
async def test_the_fallback_stops_resolving_at_the_work_limit(count, most_calls, caplog):
    subgraph, calls = host(extensions=[SchemaExtension])
    caplog.clear()
    response = await fetch(subgraph, f"{{ notes(count: {count}) {{ counted }} }}")
    assert codes(response) == ["LIMIT_EXCEEDED"]
    assert "data" not in response
    assert response["extensions"]["work"] > LIMIT
    assert len(calls) <= most_calls
    assert not caplog.records


async def test_the_fallback_charges_the_budget_of_the_current_request():
    subgraph, _ = host(extensions=[SchemaExtension])
    with Budget(LIMIT), pytest.raises(WorkLimitError):
        await fetch(subgraph, "{ notes(count: 2000) { text } }")


async def test_the_fallback_waits_when_the_scheduler_pauses_the_request():
    subgraph, calls = host(extensions=[SchemaExtension])
    paused, resumed = asyncio.Event(), asyncio.Event()

    class PausedBudget(Budget):
        def must_wait(self):
            return bool(calls) and not resumed.is_set()

        async def checkpoint(self, units=0):
            if self.must_wait():
                paused.set()
                await resumed.wait()

    with PausedBudget():
        task = asyncio.create_task(fetch(subgraph, "{ notes(count: 5) { counted } }"))
        await asyncio.wait_for(paused.wait(), 5)
        assert len(calls) == 1
        resumed.set()
        assert (await task)["data"] == {"notes": [{"counted": 1}] * 5}


@pytest.mark.parametrize(
    "options", [{"extensions": [ShoutEverything]}, {"directives": [upper]}], ids=["extension", "directive"]
)
async def test_each_event_of_a_subscription_on_the_fallback_has_its_own_work_limit(options):
    subgraph, _ = host(**options)
    directive = "@upper" if "directives" in options else ""
    query = f"subscription {{ notes(counts: [150, 5000, 150, 150]) {{ text {directive} }} }}"
    async with aclosing(subgraph.subscribe(query, {}, Caller())) as events:
        first, too_large, *later = [event async for event in events]
    assert codes(too_large) == ["LIMIT_EXCEEDED"]
    assert [event["data"] for event in (first, *later)] == [{"notes": [{"text": "HAIL"}] * 150}] * 3
