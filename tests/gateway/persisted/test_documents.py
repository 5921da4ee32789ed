from hashlib import sha256

import pytest

from core.errors import UnavailableError
from core.http.graphql import GraphQLRequest
from core.security.identity import Identity
from core.settings import Settings
from gateway.errors import RequestError
from gateway.persisted import Documents, documents

ACME, RIVAL, ANN = (Identity(id, 0) for id in ("partner:acme", "partner:rival", "user:ann"))
OWN, OTHER = "{ own }", "{ other }"


def digest(text):
    return sha256(text.encode()).hexdigest()


def hashed(text, query=None):
    extensions = {"persistedQuery": {"version": 1, "sha256Hash": digest(text)}}
    return GraphQLRequest(query=query, extensions=extensions)


async def outcome(documents, request, identity=None):
    try:
        return await documents.text_of(request, identity)
    except RequestError as error:
        return error.code


class FakeManifestStore:
    """A fake database of partners' manifests, which records each read."""

    def __init__(self):
        self.manifests = {"acme": {digest(OWN): OWN}, "rival": {"r": OTHER}}
        self.revisions = {"acme": 1, "rival": 1}
        self.reads = []
        self.operations = documents.RegisteredOperations(self._revisions, self._operations_of)
        self.documents = Documents(Settings(), self.operations)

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
    documents = Documents(Settings())
    assert await outcome(documents, hashed(OWN)) == "PERSISTED_QUERY_NOT_FOUND"
    assert await outcome(documents, hashed(OWN, OWN), ANN) == OWN
    for request in (
        hashed(OWN),
        GraphQLRequest(document_id=f"sha256:{digest(OWN)}"),
        GraphQLRequest(doc_id=digest(OWN).upper()),
    ):
        assert await outcome(documents, request) == OWN


async def test_a_query_cannot_be_stored_under_the_hash_of_another():
    documents = Documents(Settings())
    assert await outcome(documents, hashed(OWN, OTHER)) == "BAD_USER_INPUT"
    assert await outcome(documents, hashed(OWN)) == "PERSISTED_QUERY_NOT_FOUND"


async def test_the_least_recently_used_query_is_evicted():
    documents = Documents(Settings(persisted_cache_bytes=25_000))
    first, second, third = (letter * 10_000 for letter in "abc")
    for request in (hashed(first, first), hashed(second, second), hashed(first), hashed(third, third)):
        await documents.text_of(request, None)
    outcomes = [await outcome(documents, hashed(text)) for text in (first, second, third)]
    assert outcomes == [first, "PERSISTED_QUERY_NOT_FOUND", third]


@pytest.mark.parametrize("limit", [{"max_query_length": 6}, {"persisted_cache_bytes": 6}])
async def test_a_query_over_a_limit_is_not_cached(limit):
    documents = Documents(Settings(**limit))
    assert await outcome(documents, hashed(OWN, OWN)) == OWN
    assert await outcome(documents, hashed(OWN)) == "PERSISTED_QUERY_NOT_FOUND"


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
    assert await outcome(Documents(Settings()), GraphQLRequest(**fields)) == "BAD_USER_INPUT"


async def test_a_partner_runs_its_own_operation_by_id_or_by_its_exact_text(store):
    for request in (hashed(OWN), hashed(OWN, OWN), GraphQLRequest(query=OWN)):
        assert await outcome(store.documents, request, ACME) == OWN


@pytest.mark.parametrize(
    "asked",
    [
        GraphQLRequest(query=OTHER),
        GraphQLRequest(query=f"{OWN} "),
        GraphQLRequest(doc_id="r"),
        hashed(OTHER),
        hashed(OTHER, OTHER),
        hashed(OWN, OTHER),
    ],
)
async def test_a_partner_runs_nothing_else(store, asked):
    await store.documents.text_of(hashed(OTHER, OTHER), ANN)
    assert await outcome(store.documents, asked, ACME) == "PERSISTED_QUERY_REQUIRED"


async def test_no_other_caller_can_run_a_partners_operation_by_its_id(store):
    await store.documents.text_of(hashed(OWN, OWN), ACME)
    outcomes = [await outcome(store.documents, hashed(OWN), caller) for caller in (None, ANN, RIVAL)]
    assert outcomes == ["PERSISTED_QUERY_NOT_FOUND", "PERSISTED_QUERY_NOT_FOUND", "PERSISTED_QUERY_REQUIRED"]


async def test_only_a_changed_manifest_is_read_again_and_a_failed_read_is_repeated(store):
    store.revisions["acme"] = 2
    del store.manifests["acme"]
    with pytest.raises(UnavailableError):
        await store.operations.refresh()
    assert await outcome(store.documents, hashed(OWN), ACME) == OWN

    store.manifests["acme"] = {}
    await store.operations.refresh()
    assert await outcome(store.documents, hashed(OWN), ACME) == "PERSISTED_QUERY_REQUIRED"
    assert store.reads == ["acme", "rival", "acme", "acme"]


async def test_a_partner_gets_a_temporary_error_until_manifests_are_loaded(monkeypatch):
    monkeypatch.setattr(documents, "FIRST_READ_SECONDS", 0)
    assert await outcome(FakeManifestStore().documents, hashed(OWN), ACME) == "SUBGRAPH_UNAVAILABLE"
