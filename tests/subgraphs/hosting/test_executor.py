"""The fast executor's shortcut for rows (objects of which only attributes are selected) must match
Strawberry's results, and subscriptions must not leak memory.
"""

import asyncio
import gc
from contextlib import aclosing
from datetime import date
from enum import Enum
from types import SimpleNamespace

import pytest
import strawberry
from graphql import GraphQLError
from graphql.execution.collect_fields import FieldDetails

from core.http.graphql import Caller
from subgraphs.hosting.local import LocalSubgraph
from tests.subgraphs.hosting.shelf import Shelf


@strawberry.enum
class Sky(Enum):
    CLEAR = 1
    GREY = 2


@strawberry.type
class Hour:
    day: date
    sky: Sky | None
    wind_speed: float | None
    note: str | None = strawberry.field(name="remark")


@strawberry.type
class Query:
    @strawberry.field
    def hours(self, info: strawberry.Info) -> list[Hour | None]:
        usual = {"day": date(2026, 3, 1), "sky": Sky.GREY, "wind_speed": 3, "note": "calm"}
        return [Hour(**usual), Hour(**usual | info.context.odd()), Hour(**usual)]

    @strawberry.field
    def hours_with_an_error(self) -> list[Hour | None]:
        error = GraphQLError("No such hour.", extensions={"code": "NOT_FOUND"})
        error.note = "secret"
        return [SimpleNamespace(note="calm"), error]


SCHEMA = strawberry.federation.Schema(Query, federation_version="2.9")
UNUSUAL_VALUES = {
    "nothing odd": lambda: {"sky": Sky.CLEAR},
    "nulls": lambda: {"sky": None, "wind_speed": None, "note": None},
    "null in a non-null field": lambda: {"day": None},
    "not a number": lambda: {"wind_speed": float("nan")},
    "text for a number": lambda: {"wind_speed": "fast"},
    "an unknown enum value": lambda: {"sky": "PINK"},
    "an exception": lambda: {"note": KeyError("lost")},
    "an awaitable": lambda: {"note": asyncio.sleep(0, "late")},
}


@pytest.mark.parametrize("case", UNUSUAL_VALUES)
@pytest.mark.parametrize("fields", ["day sky windSpeed remark", "sky: day day: sky remark", "__typename day"])
async def test_a_row_gets_the_same_result_as_from_strawberry(case, fields):
    query, context = f"{{ hours {{ {fields} }} }}", SimpleNamespace(odd=UNUSUAL_VALUES[case])
    if case == "an awaitable" and "remark" not in fields:
        context.odd = dict
    ours = await LocalSubgraph(SCHEMA, lambda: context).fetch(query, {}, Caller(), mutation=False)
    expected = await SCHEMA.execute(query, context_value=context)
    assert repr(ours["data"]) == repr(expected.data)
    assert [error["path"] for error in ours.get("errors", ())] == [
        error.path for error in expected.errors or ()
    ]


async def test_an_exception_in_a_list_is_an_error_even_if_it_has_the_selected_attributes():
    subgraph = LocalSubgraph(SCHEMA, SimpleNamespace)
    response = await subgraph.fetch("{ hoursWithAnError { remark } }", {}, Caller(), mutation=False)
    assert response["data"] == {"hoursWithAnError": [{"remark": "calm"}, None]}
    assert [error["path"] for error in response["errors"]] == [["hoursWithAnError", 1]]


async def test_a_subscription_retains_no_memory_for_events_that_it_has_sent():
    shelf = Shelf()

    async def selections_alive_after(count):
        for _ in range(count):
            shelf.news.put_nowait("1")
            assert await anext(events) == {"data": {"news": {"id": "1"}}}
        gc.collect()
        return sum(type(instance) is FieldDetails for instance in gc.get_objects())

    async with aclosing(shelf.subgraph.subscribe("subscription { news { id } }", {}, Caller())) as events:
        early = await selections_alive_after(5)
        assert await selections_alive_after(100) <= early
