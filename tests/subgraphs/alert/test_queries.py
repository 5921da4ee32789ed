"""Queries of the alert subgraph: single alerts, a location's alerts, and polling for events."""

import pytest

from tests.subgraphs.alert.conftest import change, summarize
from tests.support.fixtures import embedded_only

PAGE = "{ nodes { cursor change alert { id severity } } pageInfo { hasNextPage endCursor } }"


async def poll(client, arguments):
    page = (await client.run_query(f"{{ alertEvents({arguments}) {PAGE} }}"))["data"]["alertEvents"]
    return (
        [summarize(node) for node in page["nodes"]],
        page["pageInfo"]["hasNextPage"],
        page["pageInfo"]["endCursor"],
    )


async def test_an_alert_is_returned_in_its_latest_state_with_or_without_its_id_prefix(client):
    await client.record(change("a"), change("a", "ENDED"))
    response = await client.run_query("""{
        whole: alert(id: "alert:a") { id episodeId location { id } kind source startsAt endsAt endReason }
        bare: alert(id: "a") { id }
        unknown: alert(id: "b") { id }
    }""")
    expected = {"id": "alert:a", "episodeId": "storm", "location": {"id": "bay"}, "kind": "HIGH_WIND"}
    expected |= {"source": "reef", "startsAt": "1970-01-01T00:00:00Z", "endsAt": "1970-01-01T00:00:01Z"}
    expected |= {"endReason": "CLEARED"}
    assert "errors" not in response
    assert response["data"] == {"whole": expected, "bare": {"id": "alert:a"}, "unknown": None}


async def test_a_location_has_the_alerts_that_have_not_ended_most_severe_first(client):
    await client.record(change("mild", severity="MODERATE"), change("wild"), change("over"))
    await client.record(change("over", "ENDED"), change("flat", kind="LOW_BATTERY"))
    response = await client.run_query(
        """query($places: [_Any!]!) { _entities(representations: $places) {
            ... on Location { alerts { id } own: alerts(kinds: [LOW_BATTERY]) { id } }
        } }""",
        places=[{"__typename": "Location", "id": place} for place in ("bay", "hill")],
    )
    assert response["data"]["_entities"] == [
        {"alerts": [{"id": "alert:wild"}, {"id": "alert:mild"}], "own": [{"id": "alert:flat"}]},
        {"alerts": [], "own": []},
    ]


async def test_polling_starts_now_and_returns_matching_events_with_the_alerts_state_at_the_time(client):
    arguments = 'locationIds: ["bay"], minSeverity: SEVERE, first: 2'
    await client.record(change("before"))
    nodes, more, cursor = await poll(client, arguments)
    assert (nodes, more) == ([], False)

    await client.record(
        change("a", severity="MODERATE"), change("a", "UPDATED"), change("b", location="hill")
    )
    await client.record(change("a", "UPDATED", "MINOR"), change("c", kind="LOW_BATTERY"))
    await client.record(change("d", severity="UNKNOWN"), change("e", severity="MINOR"))
    nodes, more, cursor = await poll(client, f'{arguments}, after: "{cursor}"')
    assert (nodes, more) == (["a UPDATED SEVERE", "a UPDATED MINOR"], True)
    nodes, more, cursor = await poll(client, f'{arguments}, after: "{cursor}"')
    assert (nodes, more) == (["d RAISED UNKNOWN"], False)
    assert await poll(client, f'{arguments}, after: "{cursor}"') == ([], False, cursor)
    assert await poll(client, 'locationIds: [], after: "0"') == ([], False, cursor)


@embedded_only
@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("minSeverity: MINOR", "UNAUTHENTICATED"),
        ('locationIds: ["bay", "nowhere"]', "NOT_FOUND"),
        ("locationIds: null", "UNAUTHENTICATED"),
        *[
            (f'locationIds: ["bay"], after: "{bad}"', "BAD_USER_INPUT")
            for bad in ("", "x", "-1", "99999999999999999", "9" * 30)
        ],
        (r'locationIds: ["a\u0000"]', "BAD_USER_INPUT"),
        pytest.param(f"locationIds: {list(range(1001))}", "BAD_USER_INPUT", id="too many"),
    ],
)
async def test_polling_and_subscribing_reject_bad_arguments_with_the_same_code(client, arguments, code):
    polled = await client.run_query(f"{{ alertEvents({arguments}) {PAGE} }}")
    pushed = await (await client.subscribe(arguments)).next_response()
    assert [answer["errors"][0]["extensions"]["code"] for answer in (polled, pushed)] == [code, code]


@embedded_only
@pytest.mark.parametrize("first", [0, 1001])
async def test_a_page_has_a_limit(client, first):
    response = await client.run_query(f'{{ alertEvents(locationIds: ["bay"], first: {first}) {PAGE} }}')
    assert response["errors"][0]["message"] == f"`first` must be from 1 to 1,000, not {first:,}"
