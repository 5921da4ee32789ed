from hashlib import sha256

import pytest

from core import clock
from tests.gateway.cache.harness import TITLE, CachedGateway
from tests.gateway.library import SDL, codes
from tests.gateway.protected import protected

RENAME = 'mutation { rename(id: "b1", title: "Waves") { title stars } }'
HASHED = {"extensions": {"persistedQuery": {"version": 1, "sha256Hash": sha256(TITLE.encode()).hexdigest()}}}


async def test_a_cached_response_serves_everyone_until_evicted_and_each_hit_is_counted(harness):
    assert [await harness.title(token) for token in (None, "user:ann", "user:bo")] == ["Tides"] * 3
    assert (harness.fetched(), harness.cache.responses.hits) == (["catalog"], 2)
    assert harness.traffic.drain() == {("Title", "b1"): 3}

    harness.book["title"] = "Waves"
    harness.store.evict(["ratings"])
    assert await harness.title() == "Tides"
    harness.store.evict(["catalog"])
    assert await harness.title() == "Waves"


async def test_a_response_expires_with_its_earliest_expiring_fetch(harness, monkeypatch):
    query, soon = "{ book { title stars } }", clock.now() + clock.MINUTE
    harness.subgraphs["ratings"].hint["expiresAt"] = soon
    await harness.execute(query)
    assert harness.fetched() == ["catalog", "ratings"]
    for now, fetched in ((soon - 1, []), (soon, ["ratings"])):
        monkeypatch.setattr(clock, "now", lambda now=now: now)
        await harness.execute(query)
        assert harness.fetched() == fetched


@pytest.mark.parametrize(
    "hint", [None, "yes", {"tags": ["a"]}, {"tags": "a", "expiresAt": 2**50}, {"tags": [], "expiresAt": 1}]
)
async def test_nothing_is_cached_without_a_valid_hint(harness, hint):
    harness.catalog.hint = hint
    assert [await harness.title(), await harness.title()] == ["Tides"] * 2
    assert (harness.fetched(), harness.store.size) == (["catalog"] * 2, 0)


async def test_a_response_with_an_error_is_not_cached_whatever_its_hint(harness):
    assert "errors" in await harness.execute('{ book(id: "b3") { title } }')
    assert harness.store.size == 0


@pytest.mark.parametrize(
    ("mark", "allowed", "barred", "code"),
    [
        ("@authenticated", "user:ann", None, "UNAUTHENTICATED"),
        ('@requiresScopes(scopes: [["staff"]])', "user:ann staff", "user:bo", "FORBIDDEN"),
    ],
)
async def test_a_protected_field_stays_protected_though_its_subgraph_calls_it_public(
    mark, allowed, barred, code
):
    harness = CachedGateway(protected(SDL, {"Book.title": mark, "Work.title": mark}))
    assert await harness.title(allowed) == "Tides"
    assert codes(await harness.execute(TITLE, barred)) == [(["book", "title"], code)]
    assert await harness.title(allowed) == "Tides"


async def test_a_cache_hit_still_checks_the_token_and_the_rate_limit():
    harness = CachedGateway(rate_limit_anonymous="2/hour")
    request = {"query": TITLE}
    assert (await harness.send(request, "user:ann")).status == 200
    harness.expired_tokens.add("user:ann")
    assert (await harness.send(request, "user:ann")).status == 401
    responses = [await harness.send(request) for _ in range(3)]
    assert [response.status for response in responses] == [200, 200, 429]
    assert [response.headers[b"ratelimit"].split(b";")[1] for response in responses] == [
        b"r=1",
        b"r=0",
        b"r=0",
    ]
    assert harness.cache.responses.hits == 2


async def test_a_cache_hit_still_checks_the_content_type(harness):
    await harness.send({"query": TITLE})
    assert (await harness.send({"query": TITLE}, content_type="text/plain")).status == 415


async def test_a_partner_gets_only_what_its_manifest_holds_now(harness):
    harness.manifests = {"acme": {"1": TITLE}, "rival": {"1": "{ book { pages } }"}}
    await harness.registered.refresh()

    async def outcome(request, token):
        body = (await harness.send(request, token)).json
        return body.get("data") or body["errors"][0]["extensions"]["code"]

    by_id, title = {"documentId": "1"}, {"book": {"title": "Tides"}}
    assert [await outcome(by_id, "partner:acme") for _ in range(2)] == [title] * 2
    assert harness.cache.responses.hits == 1
    assert await outcome(by_id, "partner:rival") == {"book": {"pages": 100}}
    assert await outcome(by_id, None) == "PERSISTED_QUERY_NOT_FOUND"
    assert await outcome({"query": TITLE}, None) == title
    assert await outcome({"query": TITLE}, "partner:rival") == "PERSISTED_QUERY_REQUIRED"
    del harness.manifests["acme"]
    await harness.registered.refresh()
    assert await outcome(by_id, "partner:acme") == "PERSISTED_QUERY_REQUIRED"


async def test_callers_whose_forwarded_headers_differ_share_nothing():
    harness = CachedGateway(forward_headers=["accept-language"])
    for language, fetched in (("de", ["catalog"]), ("fr", ["catalog"]), ("de", [])):
        await harness.send({"query": TITLE}, accept_language=language)
        assert harness.fetched() == fetched


async def test_a_new_supergraph_takes_effect_at_once(harness):
    await harness.title()
    harness.load(protected(SDL, {"Query.work": "@authenticated"}))
    assert codes(await harness.execute(TITLE)) == [(["book"], "UNAUTHENTICATED")]


async def test_a_cached_get_has_per_caller_cache_headers_and_an_etag_that_tracks_the_body(harness):
    await harness.send(HASHED | {"query": TITLE})
    first, again, anns = [await harness.send(HASHED, token, "GET") for token in (None, None, "user:ann")]
    assert (again.json, again.headers) == (first.json, first.headers)
    assert again.headers[b"cache-control"].startswith(b"public")
    assert anns.headers[b"cache-control"] == b"private, no-cache"
    etag = first.headers[b"etag"].decode()
    assert (await harness.send(HASHED, None, "GET", if_none_match=etag)).status == 304
    assert (harness.fetched(), harness.cache.responses.hits) == (["catalog"], 3)

    harness.book["title"] = "Waves"
    harness.store.evict(["catalog"])
    assert (await harness.send(HASHED, None, "GET", if_none_match=etag)).status == 200


async def test_a_request_that_registers_a_hash_is_never_served_from_the_cache(harness):
    for _ in range(2):
        await harness.send(HASHED | {"query": TITLE})
    assert harness.cache.responses.hits == 0


@pytest.mark.parametrize("writer", [None, "user:ann"])
async def test_a_mutation_is_never_cached_and_its_caller_sees_it_before_any_eviction(harness, writer):
    await harness.title()
    harness.fetched()
    for _ in range(2):
        await harness.execute(RENAME, writer)
        assert harness.fetched() == ["catalog", "ratings"]
    assert await harness.title("user:bo") == "Tides"
    assert [await harness.title(writer), await harness.title(writer)] == ["Waves"] * 2
    assert harness.fetched() == ["catalog"]


@pytest.mark.parametrize("writer", ["user:ann", "user:olga admin"])
async def test_an_owner_and_an_operator_see_a_change_made_through_another_gateway(harness, writer):
    harness.catalog.hint["tags"] = ["user:ann"]
    await harness.title()
    harness.book["title"] = "Waves"
    assert [await harness.title("user:bo"), await harness.title(writer)] == ["Tides", "Waves"]
