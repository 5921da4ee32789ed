"""The REST routes for posts, likes and the feed."""

import pytest

from tests.barograph.rest.conftest import call, is_problem

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_a_post_is_written_shared_liked_edited_paged_and_deleted(site):
    ann = await site.auth_headers("ann")
    created = await call(site, "POST", "/v1/posts", ann, json={"text": "#Hail", "locationId": 2643743})
    post, url = created.body, f"/v1/posts/{created.body['id']}"
    assert (created.status, post["tags"], post["location"]["name"]) == (201, ["hail"], "London")
    share = (await call(site, "POST", "/v1/posts", ann, json={"text": "", "sharing": post["id"]})).body
    assert (share["author"]["id"], share["sharing"]["text"]) == ("user:ann", "#Hail")
    assert (await call(site, "PUT", f"{url}/like", ann)).body["likeCount"] == 1
    assert (await call(site, "PUT", f"{url}/like", ann, json={"like": False})).body["likedByMe"] is False
    assert is_problem(await call(site, "PUT", url, ann, json={"text": "a" * 501}), 422, "501 characters")
    edited = (await call(site, "PUT", url, ann, json={"text": "Sleet"})).body

    first = (await call(site, "GET", "/v1/feed?first=1", ann)).body
    second = (await call(site, "GET", f"/v1/feed?after={first['pageInfo']['endCursor']}", ann)).body

    assert [node["id"] for node in first["nodes"]] == [share["id"]]
    assert (second["nodes"], second["pageInfo"]["hasNextPage"]) == ([edited], False)
    assert (await call(site, "DELETE", url, ann)).status == 204
    assert is_problem(await call(site, "DELETE", url, ann), 404, "no post")


async def test_a_post_that_is_sent_again_with_its_idempotency_key_is_created_once(site):
    bob = await site.auth_headers("bob") | {"Idempotency-Key": "draft"}
    first, again = [await call(site, "POST", "/v1/posts", bob, json={"text": "Fog"}) for _ in range(2)]

    assert (again.status, again.body) == (201, first.body)
    assert is_problem(await call(site, "POST", "/v1/posts", bob, json={"text": "Mist"}), 422, "other content")
    assert (await call(site, "GET", "/v1/feed", bob)).body["nodes"] == [first.body]
