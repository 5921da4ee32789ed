"""Profiles, saved locations and account deletion, through the gateway."""

from core.events.changes import CHANGES
from stores.users import saved_locations
from tests.subgraphs.callers import GatewayCaller, signed_in_as

UPDATE = """mutation ($name: String, $avatarUrl: String, $units: Units) {
  updateProfile(name: $name, avatarUrl: $avatarUrl, units: $units) { name avatarUrl units }
}"""
SAVE = "mutation ($id: ID!) { saveLocation(locationId: $id) { locations { id } } }"
REMOVE = "mutation ($id: ID!) { removeLocation(locationId: $id) { locations { id } } }"
USER = "query ($id: ID!) { user(id: $id) { id } }"
NODE = "query ($id: ID!) { node(id: $id) { id ... on User { name } } }"
LONDON = "2643743"


def ids(user):
    return [location["id"] for location in user["locations"]]


async def test_a_profile_is_created_by_any_field_through_which_its_user_first_requests_it(site):
    anyone = GatewayCaller(site)
    for subject, query in {"a": "query { me { id } }", "b": USER, "c": NODE}.items():
        id = f"user:{subject}"
        assert await anyone(USER, id=id) is await anyone(NODE, id=id) is None
        assert (await (await signed_in_as(site, subject))(query, id=id))["id"] == id
        assert await anyone(USER, id=subject) == {"id": id}
        assert await anyone(NODE, id=id) == {"id": id, "name": None}


async def test_me_without_create_neither_creates_a_profile_nor_recreates_a_deleted_one(site):
    ann, existing = await signed_in_as(site, "ann"), "{ me(create: false) { id } }"
    assert await ann(existing) is None
    assert await ann("{ me { id } }") == await ann(existing) == {"id": "user:ann"}

    await ann("mutation { deleteAccount }")

    assert await ann(existing) is None
    assert await GatewayCaller(site)(USER, id="ann") is None
    assert (await GatewayCaller(site).error(existing)).startswith("UNAUTHENTICATED")


async def test_an_omitted_field_is_kept_a_null_one_is_cleared_and_a_bad_one_changes_nothing(site):
    ann = await signed_in_as(site, "ann")
    profile = {"name": "آن\u200cماری <b>", "avatarUrl": "https://example.org/a.png?s=1", "units": "IMPERIAL"}
    assert await ann(UPDATE, **profile) == await ann(UPDATE) == profile

    names = ["", "  ", "n" * 101, "two\nlines", "nul\0", "\u200b", "\u3164 \u2060"]
    urls = ["", "a.png", "javascript:alert(1)", "https://", "https://[", "https://example.org:x"]
    urls += ['https://example.org/"', "https://a:b@example.org", f"https://example.org/{'a' * 2000}"]
    for field, values in {"name": names, "avatarUrl": urls}.items():
        for value in values:
            error = await ann.error(UPDATE, units="METRIC", **{field: value})
            assert error.startswith(f"BAD_USER_INPUT: `{field}` must be"), value

    assert await ann(UPDATE, name=None) == {**profile, "name": None}
    await ann(UPDATE, name=" Ann ", avatarUrl=None, units=None)
    assert await ann("{ me { name avatarUrl units } }") == {"name": "Ann", "avatarUrl": None, "units": None}


async def test_locations_stay_in_the_order_saved_up_to_the_limit(site):
    ann = await signed_in_as(site, "ann")
    for id in ("kjfk", LONDON, "Egll", "KJFK"):
        user = await ann(SAVE, id=id)
    assert ids(user) == ["KJFK", LONDON, "EGLL"]
    assert ids(await ann(REMOVE, id="kjfk")) == ids(await ann(REMOVE, id="KJFK")) == [LONDON, "EGLL"]
    assert (await ann("{ me { locations { name } } }"))["locations"][0] == {"name": "London"}
    for query in (SAVE, REMOVE):
        for id in ("nowhere", "", "a\0"):
            assert (await ann.error(query, id=id)).startswith("NOT_FOUND: there is no location")

    both = """mutation {
      save: saveLocation(locationId: "LFPG") { locations { id } }
      remove: removeLocation(locationId: "LFPG") { locations { id } }
    }"""
    results = await site.client.query(both, await site.auth_headers("ann"))
    assert [ids(user) for user in results.values()] == [[LONDON, "EGLL", "LFPG"], [LONDON, "EGLL"]]

    await site.connections.database.write(
        lambda connection: [saved_locations.save(connection, "ann", f"site-{n}", 0) for n in range(98)]
    )
    assert (await ann.error(SAVE, id="KJFK")).startswith("LIMIT_EXCEEDED: You can save at most 100")
    assert await ann("mutation { saveLocation(locationId: 2643743) { id } }") == {"id": "user:ann"}


async def test_the_private_fields_are_for_the_user_and_for_operators(site):
    ann, bob = await signed_in_as(site, "ann"), await signed_in_as(site, "bob")
    operator = await signed_in_as(site, "root", "admin")
    await ann(SAVE, id=LONDON)
    await ann(UPDATE, name="Ann", units="METRIC")

    assert await GatewayCaller(site)('{ user(id: "ann") { name } }') == {"name": "Ann"}
    for field in ("email", "units", "locations { id }"):
        for query in ('{ user(id: "ann") { %s } }', '{ node(id: "user:ann") { ... on User { %s } } }'):
            assert await operator(query % field) == await ann(query % field)
            assert (await bob.error(query % field)).startswith("FORBIDDEN")
            assert (await GatewayCaller(site).error(query % field)).startswith("UNAUTHENTICATED")


async def test_each_change_invalidates_the_cache_and_a_deleted_account_starts_empty(site):
    ann = await signed_in_as(site, "ann")
    log = site.connections.log
    before = await log.lag("test", CHANGES)
    await ann("{ me { id } again: me { id } }")
    await ann("{ me { id } }")
    await ann(UPDATE, name="Ann")
    await ann(SAVE, id=LONDON)
    await ann.error(SAVE, id="nowhere")
    assert await ann("mutation { deleteAccount }") is True

    assert await log.lag("test", CHANGES) - before == 4
    assert await GatewayCaller(site)(USER, id="ann") is None
    assert await ann("{ me { name locations { id } } }") == {"name": None, "locations": []}


async def test_a_profile_keeps_each_of_the_metric_variants(site):
    ann = await signed_in_as(site, "ann")
    for units in ("METRIC_KMH", "UK", "NAUTICAL"):
        await ann(UPDATE, units=units)
        assert (await ann(UPDATE))["units"] == units
