"""The feed subgraph, through the gateway. No worker runs, which shows that users see their own changes
without one.
"""

import asyncio
from collections import defaultdict

import pytest
import pytest_asyncio

from core import clock
from core.events.changes import CHANGES
from core.events.posts import POSTS, Deleted, Followed, Posted, Unfollowed
from core.events.traffic import REQUESTS, TrendKind
from stores.feed import follows
from stores.trending import DAYS, Trend, top
from tests.subgraphs.callers import GatewayCaller, signed_in_as
from tests.support.fixtures import cluster_settings, eventually, running
from tests.support.installation import installation
from tests.support.sample_data import long_timeout_settings
from workers import trending
from workers.maintenance.view_rebuilds import VIEWS

pytestmark = pytest.mark.asyncio(loop_scope="module")

CREATE = """mutation ($text: String! = "Hail", $at: ID, $of: ID, $key: String) {
    createPost(text: $text, locationId: $at, sharing: $of, idempotencyKey: $key) { id }
}"""
EDIT = "mutation ($id: ID!, $text: String!) { editPost(id: $id, text: $text) { tags editedAt } }"
DELETE = "mutation ($id: ID!) { deletePost(id: $id) }"
LIKE = "mutation ($id: ID!, $on: Boolean! = true) { likePost(id: $id, like: $on) { likeCount likedByMe } }"
FOLLOW = """mutation ($id: ID!, $on: Boolean! = true) {
    follow(userId: $id, follow: $on) { followerCount followedByMe }
}"""
PAGE = "(after: $after) { nodes { id } pageInfo { hasNextPage endCursor } }"
FEED = f"query ($after: String) {{ feed{PAGE} }}"
TAGGED = """query ($tag: String, $first: Int! = 20, $after: String) {
    posts(tag: $tag, first: $first, after: $after) { nodes { id } pageInfo { hasNextPage endCursor } }
}"""
BY_KEY = "query ($key: String!) { postByKey(idempotencyKey: $key) { id } }"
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
    assert await anyone("query ($id: ID!) { post(id: $id) { isShare } }", id=share) == {"isShare": True}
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
    for blank in ("\u200b", "\u2060\n\ufeff", "\u3164", "\u2800", "\u0301\ufe0f"):
        assert "no visible character" in await cat.error(CREATE, text=blank)
        assert "no visible character" in await cat.error(EDIT, id=id, text=blank)
    for tag in ("", "#", "66", "two words", "a" * 101, "nul\0", "\u3164"):
        assert "BAD_USER_INPUT: `tag` must be one word" in await cat.error(TAGGED, tag=tag)
    for key in ("", "k" * 256, "nul\0"):
        for query in (CREATE, BY_KEY):
            assert "BAD_USER_INPUT: an idempotency key must be" in await cat.error(query, key=key)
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
async def test_each_change_has_its_events_and_a_tag_counts_while_the_post_has_it(site):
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
    totals = await events_until(site, REQUESTS, "test", lambda event: event.counts.get("last") == -1)
    counts = defaultdict(list)
    for event in totals:
        if event.id.startswith(f"{number}#"):
            [(tag, count)] = event.counts.items()
            counts[tag].append(count)
    assert counts == {"one": [1, -1, 1, -1], "two": [1, -1], "three": [1, -1], "last": [1, -1]}
    assert {id, "posts:LFPG", "user:kim"} <= set(await events_until(site, CHANGES, "test", id.__eq__))


async def test_retries_with_one_idempotency_key_create_one_post(site):
    oli, pam = await signed_in_users(site, "oli", "pam")
    assert "NOT_FOUND" in await oli.error(CREATE, key="draft", at="nowhere")
    assert await oli(BY_KEY, key="draft") is None

    [id] = set(await asyncio.gather(*(create_post(oli, key="draft") for _ in range(8))))
    await oli(EDIT, id=id, text="Sleet")

    assert await create_post(oli, key="draft") == id
    assert (ids(await oli(FEED)), await oli(BY_KEY, key="draft")) == ([id], {"id": id})
    for other in ({"text": "Rain"}, {"at": "EGLL"}, {"of": id}):
        assert f"already created {id}" in await oli.error(CREATE, key="draft", **other)
    assert await pam(BY_KEY, key="draft") is None
    share = await create_post(pam, key="draft", of=id)
    assert share != id

    await oli(DELETE, id=id)
    assert await create_post(pam, key="draft", of=id) == share
    assert "NOT_FOUND: The post with this idempotency key" in await oli.error(CREATE, key="draft")
    assert (ids(await oli(FEED)), await oli(BY_KEY, key="draft")) == ([], None)


async def test_a_tags_posts_and_its_trending_count_follow_edits_and_deletions(site):
    quin, rae = await signed_in_users(site, "quin", "rae")
    anyone = GatewayCaller(site)
    edited, deleted, kept = [await create_post(quin, text="#Grêle") for _ in range(3)]
    of_deleted_account = await create_post(rae, text="#grêle #gale")
    untagged = await create_post(quin, text="grêle")

    async def trends_become(expected):
        async def agree():
            for unit in ("MINUTES", "HOURS", "DAYS"):
                ranking = await anyone(
                    f"{{ trendingTags(last: {{length: 20, unit: {unit}}}) {{ name count }} }}"
                )
                if {trend["name"]: trend["count"] for trend in ranking} != expected:
                    return False
            return True

        await eventually(agree)

    assert ids(await anyone(TAGGED, first=2)) == [untagged, of_deleted_account]
    first = await anyone(TAGGED, tag="#GRE\u0302LE", first=3)
    second = await anyone(TAGGED, tag="grêle", after=first["pageInfo"]["endCursor"])
    assert (ids(first), ids(second)) == ([of_deleted_account, kept, deleted], [edited])
    assert [page["pageInfo"]["hasNextPage"] for page in (first, second)] == [True, False]

    async with running(site.connections, trending):
        await trends_become({"grêle": 4, "gale": 1})
        await quin(EDIT, id=edited, text="#sleet")
        await quin(DELETE, id=deleted)
        await rae("mutation { deleteAccount }")
        await trends_become({"grêle": 1, "sleet": 1})

    found = [ids(await anyone(TAGGED, tag=tag)) for tag in ("grêle", "sleet", "gale")]
    assert found == [[kept], [edited], []]
    await VIEWS["trending"](site.connections)
    today = (TrendKind.TAG, DAYS, 0, clock.now(), 10)
    assert await site.connections.database.read(top, *today) == [Trend("grêle", 1), Trend("sleet", 1)]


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
