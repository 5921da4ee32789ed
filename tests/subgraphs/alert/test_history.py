import pytest
from msgspec.structs import replace

from core.clock import HOUR, rfc3339
from core.http.graphql import Caller
from core.security.identity import Identity
from core.weather.alerts import AlertKind, Severity
from stores.alerts import subscriptions
from tests.subgraphs.alert.conftest import change, private_change
from tests.support.fixtures import embedded_only

HISTORY = """query ($ids: [ID!], $kinds: [AlertKind!], $from: DateTime, $to: DateTime, $first: Int! = 50,
  $after: String) {
  alertHistory(locationIds: $ids, kinds: $kinds, from: $from, to: $to, first: $first, after: $after) {
    nodes { id endReason } pageInfo { hasNextPage endCursor } } }"""


def lasting(entry, start_hour, end_hour=None):
    times = {"starts_at": start_hour * HOUR, "ends_at": end_hour and end_hour * HOUR}
    return entry._replace(alert=replace(entry.alert, **times))


async def listed(client, **variables):
    """Follows the pages, and returns the alerts' keys."""
    keys, after = [], None
    while True:
        page = (await client.run_query(HISTORY, after=after, **variables))["data"]["alertHistory"]
        keys += [node["id"].removeprefix("alert:") for node in page["nodes"]]
        if not page["pageInfo"]["hasNextPage"]:
            return " ".join(keys)
        after = page["pageInfo"]["endCursor"]


async def test_each_alert_is_listed_once_in_its_last_state_and_newest_first(client):
    await client.record(
        lasting(change("old"), 1),
        lasting(change("old", "ENDED"), 1, 3),
        lasting(change("twin-a", "ENDED", kind="OFFICIAL"), 5, 6),
        lasting(change("twin-b", "ENDED", location="hill"), 5, 9),
        lasting(change("active", kind="LOW_BATTERY"), 8),
        lasting(change("elsewhere", location="EGLL"), 7),
    )
    both = {"ids": ["bay", "hill"]}

    assert await listed(client, **both, first=1) == "active twin-b twin-a old"
    assert await listed(client, **both, kinds=["HIGH_WIND"]) == "twin-b old"
    assert await listed(client, **both, **{"from": rfc3339(7 * HOUR)}) == "active twin-b"
    assert await listed(client, **both, **{"from": rfc3339(2 * HOUR), "to": rfc3339(5 * HOUR)}) == "old"
    assert await listed(client, ids=[]) == ""
    nodes = (await client.run_query(HISTORY, **both))["data"]["alertHistory"]["nodes"]
    assert [node["endReason"] for node in nodes] == [None, "CLEARED", "CLEARED", "CLEARED"]


async def test_a_user_gets_the_alerts_of_their_subscriptions_rules_and_areas(client, connections):
    await client.record(
        lasting(change("wanted"), 1),
        lasting(change("too-mild", severity="MINOR"), 2),
        lasting(change("unsubscribed", location="hill"), 3),
        lasting(private_change("ann", "frost", location="hill"), 4),
        lasting(private_change("ann", "county", location="", kind="OFFICIAL"), 5),
        lasting(private_change("bob", "heat", location="hill"), 6),
    )
    await connections.database.write(subscriptions.subscribe, "ann", "bay", Severity.SEVERE, list(AlertKind))
    client.caller = Caller(identity=Identity("user:ann", 2**50))

    assert await listed(client, first=2) == "own-county own-frost wanted"
    assert await listed(client, kinds=["RULE"]) == "own-frost"
    assert await listed(client, ids=["hill"]) == "own-frost unsubscribed"
    assert await listed(client, ids=["bay"]) == "too-mild wanted"


@embedded_only
@pytest.mark.parametrize(
    ("variables", "error"),
    [
        ({}, "UNAUTHENTICATED: Give `locationIds`"),
        ({"ids": ["nowhere"]}, "NOT_FOUND"),
        ({"ids": ["bay"] * 101}, "BAD_USER_INPUT: `locationIds` has 101 ids; give at most 100"),
        ({"ids": ["bay"], "first": 201}, "BAD_USER_INPUT: `first` must be from 1 to 200"),
        ({"ids": ["bay"], "after": "9" * 30 + "_a"}, "BAD_USER_INPUT: `after` is not a cursor"),
        ({"ids": ["bay"], "from": rfc3339(HOUR), "to": rfc3339(0)}, "BAD_USER_INPUT: `to` must be later"),
    ],
)
async def test_bad_arguments_are_refused_with_the_cause(client, variables, error):
    [found] = (await client.run_query(HISTORY, **variables))["errors"]
    assert f"{found['extensions']['code']}: {found['message']}".startswith(error)
