"""Users' saved alert subscriptions, and cursors that expire when old events are deleted."""

from msgspec.structs import replace

from core import clock
from core.http.graphql import Caller
from core.security.identity import Identity
from stores.alerts import cursors, events, subscriptions
from subgraphs.alert import live
from tests.subgraphs.alert.conftest import change
from tests.subgraphs.alert.test_queries import PAGE, poll
from tests.support.fixtures import embedded_only
from workers import trimming

ANN = Caller(identity=Identity("user:ann", 0))


async def mutate(client, call):
    client.caller = ANN
    response = await client.run_query(
        f"mutation {{ user: {call} {{ alertSubscriptions {{ location {{ id }} }} }} }}"
    )
    if "errors" in response:
        return error_code(response)
    return [subscription["location"]["id"] for subscription in response["data"]["user"]["alertSubscriptions"]]


def error_code(response):
    return response["errors"][0]["extensions"]["code"]


async def test_a_stream_and_a_poll_follow_each_subscription_as_it_changes(client):
    await mutate(client, 'subscribeToAlerts(locationId: "bay", minSeverity: SEVERE)')
    stream = await client.subscribe("minSeverity: MINOR")
    await client.record(change("early", location="EGLL", kind="LOW_BATTERY"))
    await client.record(change("mild", severity="MINOR"), change("a"))
    assert await stream.take(1) == ["a RAISED SEVERE"]
    added = await mutate(client, 'subscribeToAlerts(locationId: "egll", kinds: [LOW_BATTERY])')
    assert added == ["EGLL", "bay"]
    await client.record(change("wind", location="EGLL"), change("b", location="EGLL", kind="LOW_BATTERY"))
    assert await stream.take(1) == ["b RAISED SEVERE"]
    assert (await poll(client, 'after: "0"'))[0] == ["a RAISED SEVERE", "b RAISED SEVERE"]
    assert await mutate(client, 'unsubscribeFromAlerts(locationId: "bay")') == ["EGLL"]
    await client.record(change("c"), change("d", location="EGLL", kind="LOW_BATTERY"))
    assert await stream.take(1) == ["d RAISED SEVERE"]


@embedded_only
async def test_subscribing_to_an_unknown_location_to_no_kinds_or_past_the_limit_is_rejected(
    client, monkeypatch
):
    monkeypatch.setattr(subscriptions, "MAX_SUBSCRIPTIONS", 1)
    assert await mutate(client, 'subscribeToAlerts(locationId: "nowhere")') == "NOT_FOUND"
    assert await mutate(client, 'subscribeToAlerts(locationId: "bay", kinds: [])') == "BAD_USER_INPUT"
    for _ in range(2):
        assert await mutate(client, 'subscribeToAlerts(locationId: "bay")') == ["bay"]
    assert await mutate(client, 'subscribeToAlerts(locationId: "hill")') == "LIMIT_EXCEEDED"


async def test_after_30_days_only_a_cursor_that_missed_something_expires(client, connections):
    await client.record(change("a"), change("b"))
    b = await connections.database.read(events.head)
    missed = f'locationIds: ["bay"], after: "{b - 1}"'
    await trimming.trim(connections, clock.now() + 29 * clock.DAY)
    assert (await poll(client, missed))[0] == ["b RAISED SEVERE"]
    await trimming.trim(connections, clock.now() + 31 * clock.DAY)
    await client.record(change("c"))
    assert error_code(await client.run_query(f"{{ alertEvents({missed}) {PAGE} }}")) == "CURSOR_EXPIRED"
    assert error_code(await (await client.subscribe(missed)).next_response()) == "CURSOR_EXPIRED"
    assert (await poll(client, f'locationIds: ["bay"], after: "{b}"'))[0] == ["c RAISED SEVERE"]
    c = await connections.database.read(events.head)
    assert await poll(client, 'locationIds: ["hill", "egll"], after: "0"') == ([], False, str(c))
    assert (await client.run_query('{ alert(id: "a") { id } }'))["data"]["alert"] == {"id": "alert:a"}


@embedded_only
async def test_a_slow_subscriber_gets_an_error_if_its_unread_events_are_deleted(client, connections):
    stream = await client.subscribe('locationIds: ["bay"], after: "0"')
    await client.record(*(change(f"a{number}") for number in range(live.MAX_QUEUED * 2)))
    await stream.take(1)
    await connections.database.write(cursors.trim, clock.now() + 1, 500)
    await stream.take(live.MAX_QUEUED - 1)
    assert error_code(await stream.next_response()) == "CURSOR_EXPIRED"


@embedded_only
async def test_a_stream_gets_an_error_if_an_event_is_deleted_before_its_process_reads_it(client, connections):
    stream = await client.subscribe('locationIds: ["bay"]')
    await client.record(change("a"))
    await stream.take(1)

    def record_and_delete(connection):
        events.record(connection, [change("b")], clock.now())
        cursors.trim(connection, clock.now() + 1, 500)

    await connections.database.write(record_and_delete)
    assert error_code(await stream.next_response()) == "CURSOR_EXPIRED"


@embedded_only
async def test_a_location_omits_an_expired_alert_before_any_worker_ends_it(client):
    for key, end in (("over", clock.now() - 1), ("on", clock.now() + clock.DAY)):
        raised = change(key)
        await client.record(raised._replace(alert=replace(raised.alert, ends_at=end, event="Gale Warning")))
    response = await client.run_query(
        "query($r: [_Any!]!) { _entities(representations: $r) { ... on Location { alerts { id event } } } }",
        r=[{"__typename": "Location", "id": "bay"}],
    )
    assert response["data"]["_entities"] == [{"alerts": [{"id": "alert:on", "event": "Gale Warning"}]}]
