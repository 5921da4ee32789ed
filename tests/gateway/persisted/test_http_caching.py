import pytest

from core.http.graphql import GraphQLRequest
from core.security.identity import Identity
from gateway.persisted.http_caching import cache_headers, is_unchanged

NAMED, TEXT = GraphQLRequest(doc_id="a"), GraphQLRequest(query="{ a }")
DATA = {"data": {"a": 1}}


@pytest.mark.parametrize(
    ("graphql_request", "identity", "result", "max_age", "control"),
    [
        (NAMED, None, DATA, 3, b"public, max-age=3, must-revalidate"),
        (NAMED, None, DATA, 0, b"no-cache"),
        (TEXT, None, DATA, 3, b"no-cache"),
        (NAMED, Identity("user:ann", 0), DATA, 3, b"private, no-cache"),
        (NAMED, None, DATA | {"errors": [{}]}, 3, b"no-store"),
    ],
)
def test_only_an_anonymous_persisted_response_without_errors_is_public(
    graphql_request, identity, result, max_age, control
):
    assert dict(cache_headers(graphql_request, identity, result, b"", max_age))[b"cache-control"] == control


@pytest.mark.parametrize("form", [b"%s", b"W/%s", b'"other", %s'])
def test_an_etag_matches_only_its_own_body(form):
    first, second = (cache_headers(NAMED, None, DATA, body) for body in (b"1", b"2"))
    scope = {"headers": [(b"if-none-match", form % dict(first)[b"etag"])]}
    assert (is_unchanged(scope, first), is_unchanged(scope, second)) == (True, False)
