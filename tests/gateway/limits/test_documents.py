import pytest
from graphql import get_introspection_query

from core.settings import Settings
from gateway import engine
from gateway.engine import Engine
from gateway.errors import RequestError
from gateway.limits import Limits
from gateway.subgraphs.protocol import Caller
from tests.gateway.library import SUPERGRAPH, Library


def repeat(count, template, gap=" "):
    return gap.join(template.replace("%n", str(n + 1)).replace("%", str(n)) for n in range(count))


def member(fields):
    return f"{{ member {{ {fields} }} }} "


def chain(count, fields, gap=" "):
    links = repeat(count, f"fragment F% on Member {{ {fields} }}", gap)
    return f"{member('...F0')} {links} fragment F{count} on Member {{ age }}"


def rejection_of(query, **limits):
    with pytest.raises(RequestError) as rejection:
        Engine(SUPERGRAPH, {}, Limits(**limits)).prepare(query)
    return rejection.value


OVERSIZED = {
    "2,000 levels": lambda gap: member(repeat(2000, "friends {", gap) + " age" + " }" * 2000),
    "2,000 levels of fragments": lambda gap: chain(200, "friends { " * 10 + "...F%n" + " }" * 10, gap),
    "5,000 aliases": lambda gap: member(repeat(5000, "a%: age", gap)),
    "5,000 aliases in fragments": lambda gap: (
        member(repeat(50, "...F", gap)) + f"fragment F on Member {{ {repeat(100, 'a%: age')} }}"
    ),
    "doubling fragments": lambda gap: chain(30, "...F%n ...F%n", gap),
    "50,000 repeats": lambda gap: member(repeat(50_000, "age", gap)),
    "50,000 repeats in fragments": lambda gap: (
        member(repeat(250, "...F", gap)) + f"fragment F on Member {{ {repeat(200, 'age')} }}"
    ),
    "1,000 repeats": lambda gap: member(repeat(1000, "age", gap)),
    "a shared string": lambda gap: (
        member(repeat(100, "a%: friends { ...F }", gap))
        + f'fragment F on Member {{ friends(first: "{"a" * 50_000}") {{ age }} }}'
    ),
    "a shared list": lambda gap: (
        member(repeat(100, "a%: friends { ...F }", gap))
        + f"fragment F on Member {{ friends(first: [{'1 ' * 1000}]) {{ age }} }}"
    ),
    "a long comment": lambda gap: member("age") + gap + "#" * 500_000,
    "operations that share variables": lambda gap: (
        repeat(100, "query Q%($a: ID) { ...F }", gap)
        + f"fragment F on Query {{ book(id: [{'$a ' * 500}]) {{ id }} }}"
    ),
}


@pytest.mark.parametrize("gap", [" ", " ,, ", " # note\n"], ids=["spaces", "commas", "comments"])
@pytest.mark.parametrize("name", OVERSIZED)
async def test_an_oversized_query_is_rejected_and_the_engine_keeps_working(name, gap):
    library = Library()
    with pytest.raises(RequestError, match="BAROGRAPH_MAX_") as rejection:
        await library.execute(OVERSIZED[name](gap))
    assert (rejection.value.code, library.calls) == ("LIMIT_EXCEEDED", [])
    assert await library.execute("{ book { title } }") == {"data": {"book": {"title": "Tides"}}}


@pytest.mark.parametrize(
    ("limit", "size"), [("query_length", 68), ("tokens", 21), ("depth", 3), ("aliases", 2), ("fields", 6)]
)
def test_a_limit_is_inclusive_and_its_error_names_the_setting(limit, size):
    query = "{ member { ...F friends { ...F } } } fragment F on Member { a: age }"
    Engine(SUPERGRAPH, {}, Limits(**{limit: size})).prepare(query)
    assert f"BAROGRAPH_MAX_{limit.upper()}" in str(rejection_of(query, **{limit: size - 1}))


def test_planning_stops_at_its_limit():
    assert "5 steps to plan" in str(rejection_of("{ book { title stars loans { id } } }", planning_work=5))


def test_limits_come_from_the_settings():
    assert Limits.from_settings(Settings(max_depth=7, max_body_bytes=9)) == Limits(depth=7, body_bytes=9)


def test_a_cycle_of_fragments_is_invalid():
    rejection = rejection_of(member("...A") + "fragment A on Member { ...B } fragment B on Member { ...A }")
    assert rejection.code == "GRAPHQL_VALIDATION_FAILED"
    assert "'A' within itself" in str(rejection)


def test_a_long_chain_of_fragments_is_rejected():
    assert "150 levels" in str(rejection_of(chain(500, "...F%n")))


def test_errors_are_few_short_and_located():
    errors = rejection_of("{\r\n book {\n  " + repeat(30, "x" * 3000 + "%") + " } }").errors
    assert len(errors) == 21
    assert max(len(error["message"]) for error in errors) == 1001
    assert errors[0]["locations"] == [{"line": 3, "column": 3}]
    assert len(rejection_of(f"{{ book({repeat(500, 'id: 1')}) {{ id }} }}").errors[0]["locations"]) <= 10


async def test_a_response_lists_two_hundred_errors_and_counts_the_rest():
    async def failing(*_, **__):
        return {"data": {"book": None}, "errors": [{"message": str(n)} for n in range(250)]}

    library = Library()
    library.subgraphs["catalog"].fetch = failing
    errors = (await library.execute("{ book { title } }"))["errors"]
    assert len(errors) == 201
    assert "Left out: 50" in errors[-1]["message"]


def test_a_rejected_query_is_parsed_only_once(monkeypatch):
    library = Library()
    with pytest.raises(RequestError) as first:
        library.engine.prepare(member(repeat(300, "a%: age")))
    monkeypatch.delattr(engine, "read_operation")
    with pytest.raises(RequestError) as second:
        library.engine.prepare(member(repeat(300, "a%: age")))
    assert second.value.errors == first.value.errors


async def test_variables_are_counted_before_they_are_coerced():
    query = "query($n: Int) { member { friends(first: $n) { age } } }"
    with pytest.raises(RequestError, match="BAROGRAPH_MAX_VARIABLE_VALUES"):
        await Library().execute(query, n=[{"inner": [1] * 5000}] * 2)


@pytest.mark.parametrize(
    "query",
    [
        "{ __schema { types { fields { type { fields { type { fields { name } } } } } } } }",
        "{ __schema { types { fields { type { fields { " + repeat(50, "a%: name") + " } } } } } }",
        get_introspection_query().replace("types {", repeat(3, "a%: types { ...FullType }") + " types {", 1),
    ],
    ids=["nested", "aliased leaves", "aliased lists"],
)
def test_oversized_introspection_is_rejected(query):
    rejection = rejection_of(query)
    assert (rejection.code, str(rejection).split()[0]) == ("LIMIT_EXCEEDED", "Introspection")


async def test_the_fullest_standard_introspection_passes():
    query = get_introspection_query(
        specified_by_url=True,
        directive_is_repeatable=True,
        schema_description=True,
        input_value_deprecation=True,
    )
    gateway = Engine(SUPERGRAPH, {})
    assert (await gateway.execute(gateway.prepare(query), {}, Caller()))["data"]["__schema"]["types"]
