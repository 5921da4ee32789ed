import pytest
from graphql import build_schema

from gateway.checks.changes import find_changes

QUERY = "type Query { a: Int } "
AB = QUERY + "type A { a: Int } type B { a: Int } interface I { a: Int } "


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (QUERY, "type Query { a: Int! b: Int }", []),
        ("type Query { a: Int b: Float }", QUERY, [("breaking", "Query.b")]),
        ("type Query { a: Int! }", QUERY, [("breaking", "Query.a")]),
        (QUERY, "type Query { a(x: Int!): Int }", [("breaking", "Query.a.x")]),
        (QUERY, "type Query { a(x: Int): Int }", [("dangerous", "Query.a.x")]),
        ("type Query { a(x: Int! = 1): Int }", "type Query { a(x: Int!): Int }", [("breaking", "Query.a.x")]),
        ("type Query { a(x: Int = 1): Int }", "type Query { a(x: Int): Int }", [("dangerous", "Query.a.x")]),
        (QUERY + "input F { x: Int! = 1 }", QUERY + "input F { x: Int! }", [("breaking", "F.x")]),
        (QUERY + "input F { x: Int }", QUERY + "input F @oneOf { x: Int }", [("breaking", "F")]),
        (QUERY + "enum E { A B }", QUERY + "enum E { A C }", [("breaking", "E.B"), ("dangerous", "E.C")]),
        (AB + "union U = A", AB + "union U = B", [("breaking", "U"), ("dangerous", "U")]),
        (AB + "type C { a: Int }", AB + "type C implements I { a: Int }", [("dangerous", "C")]),
        (AB + "type C implements I { a: Int }", AB + "type C { a: Int }", [("breaking", "C")]),
        (QUERY + "directive @d(x: Int) on FIELD", QUERY + "directive @d on FIELD", [("breaking", "@d.x")]),
        (AB + "schema { query: A }", AB + "schema { query: B }", [("breaking", "B")]),
        (AB + "schema { query: A mutation: B }", AB + "schema { query: A }", [("breaking", "B")]),
    ],
)
def test_a_change_is_classified_and_traced_to_its_definition(old, new, expected):
    changes = find_changes(build_schema(old), build_schema(new))
    assert [(change.kind, ".".join(change.path)) for change in changes] == expected
