"""The feed subgraph, through the gateway. No worker runs, which shows that users see their own changes
without one.
"""

import asyncio

import pytest
import pytest_asyncio

from core.events.changes import CHANGES
from core.events.posts import POSTS, Deleted, Followed, Posted, Unfollowed
from core.events.traffic import REQUESTS, TrendKind
from stores.feed import follows
from tests.subgraphs.callers import GatewayCaller, signed_in_as
from tests.support.fixtures import cluster_settings
from tests.support.installation import installation
from tests.support.sample_data import long_timeout_settings

pytestmark = pytest.mark.asyncio(loop_scope="module")

CREATE = """mutation ($text: String! = "Hail", $at: ID, $of: ID) {
    createPost(text: $text, locationId: $at, sharing: $of) { id }
}"""
EDIT = "mutation ($id: ID!, $text: String!) { editPost(id: $id, text: $text) { tags editedAt } }"
DELETE = "mutation ($id: ID!) { deletePost(id: $id) }"
LIKE = "mutation ($id: ID!, $on: Boolean! = true) { likePost(id: $id, like: $on) { likeCount likedByMe } }"
FOLLOW = """mutation ($id: ID!, $on: Boolean! = true) {
    follow(userId: $id, follow: $on) { followerCount followedByMe }
}"""
PAGE = "(after: $after) { nodes { id } pageInfo { hasNextPage endCursor } }"
FEED = f"query ($after: String) {{ feed{PAGE} }}"
SHARING = "query ($id: ID!) { post(id: $id) { sharing { id } } }"
NODE = "query ($id: ID!) { node(id: $id) { ... on Post { text author { id } location { id } likedByMe } } }"


@pytest.fixture(scope="module", params=["embedded", "cluster"])
def mode_settings(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("feed")
    if request.param == "embedded":
        yield long_timeout_settings(folder)
    else:
        with cluster_settings(request, folder, seeded=True) as settings:
            yield settings.model_copy(update={"subgraph_timeout": 60})


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def site(mode_settings):
    async with installation(mode_settings, ["gateway"]) as running_site:
        yield running_site


async def signed_in_users(site, *names):
    return [await signed_in_as(site, name) for name in names]


async def create_post(author, **variables):
    return (await author(CREATE, **variables))["id"]


def ids(page):
    return [node["id"] for node in page["nodes"]]


async def events_until(site, topic, reader, is_last):
    seen, batches = [], site.connections.log.consume(reader, topic)
    try:
        async with asyncio.timeout(60):
            while not any(map(is_last, seen)):
                seen += [
                    event for record in await anext(batches) for event in topic.decoder.decode(record.value)
                ]
    finally:
        await batches.aclose()
    return seen


async def test_a_post_is_public_and_a_share_of_it_survives_its_deletion(site):
    ann, bob = await signed_in_users(site, "ann", "bob")
    anyone, id = GatewayCaller(site), await create_post(ann, at="egll")
    share = await create_post(bob, text="", of=id)
    assert await ann(LIKE, id=id) == await ann(LIKE, id=id) == {"likeCount": 1, "likedByMe": True}
    expected = {"text": "Hail", "author": {"id": "user:ann"}, "location": {"id": "EGLL"}, "likedByMe": False}
    assert await anyone(NODE, id=id) == expected
    assert await ann(NODE, id=id) == expected | {"likedByMe": True}
    assert await ann(LIKE, id=id, on=False) == {"likeCount": 0, "likedByMe": False}
    assert ids((await anyone('{ location(id: "egll") { posts { nodes { id } } } }'))["posts"]) == [id]
    assert await anyone(SHARING, id=share) == {"sharing": {"id": id}}

    assert await ann(DELETE, id=id.removeprefix("post:")) == id

    assert await anyone(NODE, id=id) is None
    assert await anyone(SHARING, id=share) == {"sharing": None}
    assert (await bob(EDIT, id=share, text=" "))["editedAt"]


@pytest.mark.parametrize("mode_settings", ["embedded"], indirect=True)
async def test_errors_name_their_cause(site, monkeypatch):
    cat, dan = await signed_in_users(site, "cat", "dan")
    id = await create_post(cat)
    for unknown in ("post:999999", "9" * 30, "x", f"0{id.removeprefix('post:')}"):
        assert await cat(SHARING, id=unknown) is None
        for query in (EDIT, DELETE, LIKE):
            assert "NOT_FOUND: There is no post" in await cat.error(query, id=unknown, text="a")
        assert "NOT_FOUND: There is no post" in await cat.error(CREATE, of=unknown)
    assert "NOT_FOUND: There is no location" in await cat.error(CREATE, at="nowhere")
    assert "NOT_FOUND: There is no user" in await cat.error(FOLLOW, id="nobody")
    assert "cannot follow yourself" in await cat.error(FOLLOW, id="user:cat")
    assert "BAD_USER_INPUT: `text` is empty" in await cat.error(EDIT, id=id, text="")
    assert "BAD_USER_INPUT: `after` is not a cursor" in await cat.error(FEED, after="é")

    monkeypatch.setattr(follows, "MAX_FOLLOWED", 1)
    await create_post(await signed_in_as(site, "third"))
    assert await dan(FOLLOW, id="cat") == await dan(FOLLOW, id="cat")
    assert "LIMIT_EXCEEDED" in await dan.error(FOLLOW, id="third")


async def test_following_and_posting_show_in_the_feed_at_once(site):
    eve, fay = await signed_in_users(site, "eve", "fay")
    earlier = await create_post(fay)
    assert ids(await eve(FEED)) == []
    assert await eve(FOLLOW, id="user:fay") == {"followerCount": 1, "followedByMe": True}
    assert ids(await eve(FEED)) == [earlier]
    own = await create_post(eve)
    assert ids(await eve(FEED)) == [own, earlier]
    assert await GatewayCaller(site)('{ user(id: "fay") { followedByMe } }') == {"followedByMe": False}
    assert await eve(FOLLOW, id="fay", on=False) == {"followerCount": 0, "followedByMe": False}
    assert ids(await eve(FEED)) == [own]


async def test_pages_have_no_gap_or_duplicate_while_posts_are_created_and_deleted(site):
    writers = await signed_in_users(site, "gus", "hal", "ida")
    created = await asyncio.gather(*(create_post(user, at="KJFK") for user in writers * 15))
    for name in ("hal", "ida"):
        await writers[0](FOLLOW, id=name)
    newest_first = sorted(created, key=lambda id: -int(id.removeprefix("post:")))
    operator = await signed_in_as(site, "root", "admin")
    location_posts = f'query ($after: String) {{ location(id: "KJFK") {{ posts{PAGE} }} }}'

    seen, sizes, after = [], [], None
    for _ in range(3):
        page = await writers[0](FEED, after=after)
        assert (await operator(location_posts, after=after))["posts"] == page
        seen, sizes, after = seen + ids(page), [*sizes, len(ids(page))], page["pageInfo"]["endCursor"]
        assert page["pageInfo"]["hasNextPage"] == (len(sizes) < 3)
        concurrent_changes = [
            operator(DELETE, id=seen[-1]),
            *(create_post(user, at="KJFK") for user in writers),
        ]
        if len(sizes) == 1:
            concurrent_changes.append(operator(DELETE, id=newest_first.pop(20)))
        await asyncio.gather(*concurrent_changes)

    assert (seen, sizes) == (newest_first, [20, 20, 4])


async def test_an_edit_that_races_a_deletion_never_brings_the_post_back(site):
    jon, operator = await signed_in_as(site, "jon"), await signed_in_as(site, "root", "admin")
    headers = await site.auth_headers("jon")
    for _ in range(5):
        id = await create_post(jon)
        await asyncio.gather(operator(DELETE, id=id), site.client.execute(EDIT, headers, id=id, text="Sleet"))
        assert await jon(NODE, id=id) is None


@pytest.mark.parametrize("mode_settings", ["embedded"], indirect=True)
async def test_each_change_has_its_events_and_a_tag_counts_once_for_a_post(site):
    kim, lee = await signed_in_users(site, "kim", "lee")
    id = await create_post(kim, text="#One #two", at="LFPG")
    await kim(EDIT, id=id, text="#two #three")
    assert (await kim(EDIT, id=id, text="#ONE #last"))["tags"] == ["one", "last"]
    for following in (True, True, False):
        await lee(FOLLOW, id="kim", on=following)
    await kim(DELETE, id=id)

    number = int(id.removeprefix("post:"))
    events = await events_until(site, POSTS, "test", lambda event: event == Deleted(number, "kim"))
    assert [event for event in events if event.author == "kim"] == [
        Posted(number, "kim"),
        Followed("lee", "kim"),
        Unfollowed("lee", "kim"),
        Deleted(number, "kim"),
    ]
    totals = await events_until(site, REQUESTS, "test", lambda event: "last" in event.counts)
    tags = [tag for event in totals if event.kind is TrendKind.TAG for tag in event.counts]
    assert tags == ["one", "two", "three", "last"]
    assert {id, "posts:LFPG", "user:kim"} <= set(await events_until(site, CHANGES, "test", id.__eq__))


async def test_a_deleted_account_leaves_no_post_like_or_follow(site):
    may, ned = await signed_in_users(site, "may", "ned")
    mays_post = await create_post(may)
    share = await create_post(ned, of=mays_post)
    await may(LIKE, id=share)
    await may(FOLLOW, id="ned")
    await ned(FOLLOW, id="may")
    assert ids(await ned(FEED)) == ids(await may(FEED)) == [share, mays_post]

    await may("mutation { deleteAccount }")

    assert await ned(NODE, id=mays_post) is None
    assert await ned(SHARING, id=share) == {"sharing": None}
    assert (ids(await ned(FEED)), ids(await may(FEED))) == ([share], [])
    likes = await may("query ($id: ID!) { post(id: $id) { likeCount likedByMe } }", id=share)
    assert likes == {"likeCount": 0, "likedByMe": False}
    for user in (may, ned):
        remaining = await user("{ me { followerCount posts { nodes { id } } } }")
        assert (remaining["followerCount"], mays_post in ids(remaining["posts"])) == (0, False)
