"""Hooks that schemathesis loads: input strategies that match the sample data, and a check of GraphQL
responses.
"""

import json
from datetime import date, datetime

import schemathesis
from graphql import (
    FieldNode,
    get_nullable_type,
    is_abstract_type,
    is_enum_type,
    is_leaf_type,
    is_list_type,
    is_non_null_type,
    parse,
    validate,
)
from hypothesis import strategies as st
from schemathesis.graphql import nodes

SERVER_ERROR_CODES = {"INTERNAL_SERVER_ERROR", "SUBGRAPH_UNAVAILABLE"}
# Purely random values would rarely match an existing id or fall within an allowed range.
IDS = st.sampled_from(["bay", "station:bay", "alert:gale", "user:root", "geo:0.3,6.7", "geo:-90,181"])
DAYS = st.dates(date(2024, 2, 25), date(2024, 3, 5)) | st.dates()
WORDS = st.sampled_from(["London", "GB", "UTC", "0"])
FINITE = st.floats(allow_nan=False, allow_infinity=False)
OFFSETS = st.sampled_from(["Z", "+14:00", "-23:59"])

schemathesis.graphql.scalar("ID", (IDS | st.text("abc", min_size=1) | st.text()).map(nodes.String))
schemathesis.graphql.scalar("String", (WORDS | st.text()).map(nodes.String))
schemathesis.graphql.scalar("Float", (st.floats(-90, 90) | FINITE).map(nodes.Float))
schemathesis.graphql.scalar("Int", (st.integers(0, 16) | st.integers(-(2**31), 2**31 - 1)).map(nodes.Int))
schemathesis.graphql.scalar("Date", DAYS.map(str).map(nodes.String))
schemathesis.graphql.scalar(
    "DateTime", st.builds("{}T{}{}".format, DAYS, st.times(), OFFSETS).map(nodes.String)
)

SCALARS = {
    "ID": lambda value: type(value) is str,
    "String": lambda value: type(value) is str,
    "Boolean": lambda value: type(value) is bool,
    "Int": lambda value: type(value) is int and -(2**31) <= value < 2**31,
    "Float": lambda value: type(value) in (int, float),
    "Date": date.fromisoformat,
    "DateTime": lambda value: value.endswith("Z") and datetime.fromisoformat(value),
}


@schemathesis.check
def valid_graphql_response(ctx, response, case):
    """Checks that a response has no server error and conforms to the schema. The built-in check treats every
    error as a failure, even the rejection of a random argument.
    """
    assert response.status_code in (200, 400), f"status {response.status_code}"
    result = json.loads(response.content)
    codes = {error["extensions"]["code"] for error in result.get("errors", ())}
    assert not codes & SERVER_ERROR_CODES, f"server error: {result['errors']}"
    assert "UNAUTHENTICATED" not in codes, "the operator is no longer signed in"
    if result.get("data") is None:
        assert codes, "neither data nor errors"
        return
    schema, document = case.operation.schema.client_schema, parse(case.body)
    assert not validate(schema, document), "an invalid operation was run"
    [operation] = document.definitions
    root = schema.get_root_type(operation.operation)
    assert conforms(schema, root, operation.selection_set.selections, result["data"]), (
        "a breach of the schema"
    )


def conforms(schema, type_, selections, value):
    """Returns whether `value` is a valid result for the type and selections."""
    if value is None:
        return not is_non_null_type(type_)
    type_ = get_nullable_type(type_)
    if is_list_type(type_):
        return type(value) is list and all(
            conforms(schema, type_.of_type, selections, item) for item in value
        )
    if is_leaf_type(type_):
        return value in type_.values if is_enum_type(type_) else bool(SCALARS[type_.name](value))
    if is_abstract_type(type_):
        return any(conforms(schema, item, selections, value) for item in schema.get_possible_types(type_))
    selected = {}
    for field in _fields(schema, type_, selections):
        _, subselections = selected.setdefault((field.alias or field.name).value, (field.name.value, []))
        subselections += field.selection_set.selections if field.selection_set else ()
    return value.keys() == selected.keys() and all(
        value[key] == type_.name
        if name == "__typename"
        else conforms(schema, type_.fields[name].type, subselections, value[key])
        for key, (name, subselections) in selected.items()
    )


def _fields(schema, type_, selections):
    for selection in selections:
        if isinstance(selection, FieldNode):
            yield selection
            continue
        condition = schema.get_type(selection.type_condition.name.value)
        if condition is type_ or (is_abstract_type(condition) and schema.is_sub_type(condition, type_)):
            yield from _fields(schema, type_, selection.selection_set.selections)
