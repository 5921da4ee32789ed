import json

import pytest

from core.errors import BadInputError
from gateway.persisted.manifests import read_manifest


def apollo(*operations, version=1):
    listed = [{"id": id, "name": "Q", "type": "query", "body": body} for id, body in operations]
    manifest = {"format": "apollo-persisted-query-manifest", "version": version, "operations": listed}
    return json.dumps(manifest).encode()


def test_an_apollo_manifest_gives_each_body_by_its_id():
    assert read_manifest(apollo(("a", "{ a }"), ("b", "{ b }"))) == {"a": "{ a }", "b": "{ b }"}


def test_a_relay_manifest_may_use_any_id():
    queries = {"operations": "{ a }", "format": "{ b }"}
    assert read_manifest(json.dumps(queries).encode("utf-8-sig")) == queries


def test_two_queries_cannot_share_an_id():
    with pytest.raises(BadInputError, match="two queries the id 'a'"):
        read_manifest(apollo(("a", "{ a }"), ("a", "{ b }")))


@pytest.mark.parametrize(
    "data",
    [b"", b"[]", b'{"a": 1}', b"\xff", b'{"a":' * 100_000, apollo(version=2), apollo(("a", None))],
    ids=["empty", "list", "number", "binary", "deep", "version", "no body"],
)
def test_a_malformed_manifest_is_rejected(data):
    with pytest.raises(BadInputError, match="the manifest cannot be read"):
        read_manifest(data)
