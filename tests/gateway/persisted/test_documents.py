from hashlib import sha256

import pytest

from core.errors import UnavailableError
from core.http.graphql import GraphQLRequest
from core.security.identity import Identity
from core.settings import Settings
from gateway.errors import RequestError
from gateway.persisted import DocumentResolver, documents

ACME, RIVAL, ANN = (Identity(id, 0) for id in ("partner:acme", "partner:rival", "user:ann"))
REGISTERED_QUERY, RIVAL_QUERY = "{ own }", "{ other }"


def digest(text):
    return sha256(text.encode()).hexdigest()


def hashed(text, query=None):
    extensions = {"persistedQuery": {"version": 1, "sha256Hash": digest(text)}}
    return GraphQLRequest(query=query, extensions=extensions)


async def outcome(documents, request, identity=None):
    try:
        return await documents.query_text(request, identity)
    except RequestError as error:
        return error.code


class FakeManifestStore:
    """A fake database of partners' manifests, which records each read."""

    def __init__(self):
        self.manifests = {"acme": {digest(REGISTERED_QUERY): REGISTERED_QUERY}, "rival": {"r": RIVAL_QUERY}}
        self.revisions = {"acme": 1, "rival": 1}
        self.reads = []
        self.operations = documents.RegisteredOperations(self._revisions, self._operations_of)
        self.documents = DocumentResolver(Settings(), self.operations)

    async def _revisions(self):
        return self.revisions

    async def _operations_of(self, partner):
        self.reads.append(partner)
        if partner not in self.manifests:
            raise UnavailableError("down")
        return self.manifests[partner]


@pytest.fixture
async def store():
    fake = FakeManifestStore()
    await fake.operations.refresh()
    return fake


async def test_a_query_that_was_sent_once_is_found_by_every_form_of_its_hash():
    documents = DocumentResolver(Settings())
    assert await outcome(documents, hashed(REGISTERED_QUERY)) == "PERSISTED_QUERY_NOT_FOUND"
    assert await outcome(documents, hashed(REGISTERED_QUERY, REGISTERED_QUERY), ANN) == REGISTERED_QUERY
    for request in (
        hashed(REGISTERED_QUERY),
        GraphQLRequest(document_id=f"sha256:{digest(REGISTERED_QUERY)}"),
        GraphQLRequest(doc_id=digest(REGISTERED_QUERY).upper()),
    ):
        assert await outcome(documents, request) == REGISTERED_QUERY


async def test_a_query_cannot_be_stored_under_the_hash_of_another():
    documents = DocumentResolver(Settings())
    assert await outcome(documents, hashed(REGISTERED_QUERY, RIVAL_QUERY)) == "BAD_USER_INPUT"
    assert await outcome(documents, hashed(REGISTERED_QUERY)) == "PERSISTED_QUERY_NOT_FOUND"


async def test_the_least_recently_used_query_is_evicted():
    documents = DocumentResolver(Settings(persisted_cache_bytes=25_000))
    first, second, third = (letter * 10_000 for letter in "abc")
    for request in (hashed(first, first), hashed(second, second), hashed(first), hashed(third, third)):
        await documents.query_text(request, None)
    outcomes = [await outcome(documents, hashed(text)) for text in (first, second, third)]
    assert outcomes == [first, "PERSISTED_QUERY_NOT_FOUND", third]


@pytest.mark.parametrize("limit", [{"max_query_length": 6}, {"persisted_cache_bytes": 6}])
async def test_a_query_over_a_limit_is_not_cached(limit):
    documents = DocumentResolver(Settings(**limit))
    assert await outcome(documents, hashed(REGISTERED_QUERY, REGISTERED_QUERY)) == REGISTERED_QUERY
    assert await outcome(documents, hashed(REGISTERED_QUERY)) == "PERSISTED_QUERY_NOT_FOUND"


@pytest.mark.parametrize(
    "fields",
    [
        {"document_id": "a", "doc_id": "b"},
        *(
            {"extensions": {"persistedQuery": extension}}
            for extension in (
                "a",
                [],
                {},
                {"sha256Hash": 1},
                {"sha256Hash": ""},
                {"version": 2, "sha256Hash": "a"},
            )
        ),
    ],
)
async def test_a_malformed_or_ambiguous_id_is_bad_input(fields):
    assert await outcome(DocumentResolver(Settings()), GraphQLRequest(**fields)) == "BAD_USER_INPUT"


async def test_a_partner_runs_its_own_operation_by_id_or_by_its_exact_text(store):
    for request in (
        hashed(REGISTERED_QUERY),
        hashed(REGISTERED_QUERY, REGISTERED_QUERY),
        GraphQLRequest(query=REGISTERED_QUERY),
    ):
        assert await outcome(store.documents, request, ACME) == REGISTERED_QUERY


@pytest.mark.parametrize(
    "graphql_request",
    [
        GraphQLRequest(query=RIVAL_QUERY),
        GraphQLRequest(query=f"{REGISTERED_QUERY} "),
        GraphQLRequest(doc_id="r"),
        hashed(RIVAL_QUERY),
        hashed(RIVAL_QUERY, RIVAL_QUERY),
        hashed(REGISTERED_QUERY, RIVAL_QUERY),
    ],
)
async def test_a_partner_runs_nothing_else(store, graphql_request):
    await store.documents.query_text(hashed(RIVAL_QUERY, RIVAL_QUERY), ANN)
    assert await outcome(store.documents, graphql_request, ACME) == "PERSISTED_QUERY_REQUIRED"


async def test_no_other_caller_can_run_a_partners_operation_by_its_id(store):
    await store.documents.query_text(hashed(REGISTERED_QUERY, REGISTERED_QUERY), ACME)
    outcomes = [
        await outcome(store.documents, hashed(REGISTERED_QUERY), caller) for caller in (None, ANN, RIVAL)
    ]
    assert outcomes == ["PERSISTED_QUERY_NOT_FOUND", "PERSISTED_QUERY_NOT_FOUND", "PERSISTED_QUERY_REQUIRED"]


async def test_only_a_changed_manifest_is_read_again_and_a_failed_read_is_repeated(store):
    store.revisions["acme"] = 2
    del store.manifests["acme"]
    with pytest.raises(UnavailableError):
        await store.operations.refresh()
    assert await outcome(store.documents, hashed(REGISTERED_QUERY), ACME) == REGISTERED_QUERY

    store.manifests["acme"] = {}
    await store.operations.refresh()
    assert await outcome(store.documents, hashed(REGISTERED_QUERY), ACME) == "PERSISTED_QUERY_REQUIRED"
    assert store.reads == ["acme", "rival", "acme", "acme"]


async def test_a_partner_gets_a_temporary_error_until_manifests_are_loaded(monkeypatch):
    monkeypatch.setattr(documents, "FIRST_READ_TIMEOUT_SECONDS", 0)
    assert (
        await outcome(FakeManifestStore().documents, hashed(REGISTERED_QUERY), ACME) == "SUBGRAPH_UNAVAILABLE"
    )
