from datetime import datetime
from importlib import import_module

import pytest
from graphql import GraphQLInterfaceType, GraphQLObjectType, build_schema

from barograph.wiring.graph import API_FILE
from core import clock
from core.clock import DAY, HOUR, MINUTE, SECOND
from core.connections import Connections
from core.errors import UnavailableError
from core.http.graphql import Caller
from core.weather.alerts import Alert, AlertChange, AlertKind, Change, Severity
from core.weather.events import Measurements, new_reading
from core.weather.forecasts import Step, new_forecast
from stores import alerts, current, forecasts, locations
from subgraphs.hosting.local import LocalSubgraph
from subgraphs.shared import caching
from subgraphs.shared.caching import PUBLIC_FIELDS
from tests.support.asgi_server import free_port
from tests.support.fixtures import cluster_only, embedded_only
from workers import search_index

# A type's name stands for all its fields.
NEVER_CACHED = """
Mutation Subscription Query.me Query.user Query.stations Query.alertEvents Query.feed Query.post
Query.trendingOperations Query.pushPublicKey Location.posts Device User Post PostConnection PostEdge
AlertEvent AlertEventConnection AlertSubscription Webhook NewWebhook NewStation
Query.posts Query.postByKey
StationConnection StationEdge Query.consumerLags ConsumerLag Query.isOperator
Query.alertHistory AlertConnection AlertRule Area AreaCircle Channel Query.channelServices ChannelService
Query.alertRuleTemplates AlertRuleTemplate Query.measurementKinds MeasurementKind Query.warningZones
WarningZone
"""
# Midnight in Kathmandu is at 18:15.
START = clock.to_millis(datetime.fromisoformat("2025-06-01T16:07Z"))
ENTITY = '_entities(representations: [{__typename: "Location", id: "hut"}]) { ... on Location { %s } }'


def subgraph(connections, name):
    make = import_module(f"subgraphs.{name}.loaders").loaders(connections)
    local = LocalSubgraph(import_module(f"subgraphs.{name}.schema").schema, make)

    async def query(fields):
        response = await local.fetch(f"{{ {fields} }}", {}, Caller(), mutation=False)
        assert "errors" not in response, response
        return response["data"], response.get("extensions", {}).get("cache")

    return query


def test_every_field_is_declared_either_public_or_never_cached():
    types = build_schema(API_FILE.read_text(), assume_valid=True).type_map
    owners = [
        type_ for type_ in types.values() if isinstance(type_, GraphQLObjectType | GraphQLInterfaceType)
    ]
    fields = {f"{type_.name}.{field}" for type_ in owners if type_.name[:2] != "__" for field in type_.fields}
    never = set(NEVER_CACHED.split())
    private = {field for field in fields if never & {field, field.partition(".")[0]}}

    assert fields - private == PUBLIC_FIELDS - {"Query._entities"}
    assert never <= fields | types.keys()


@embedded_only
async def test_an_undeclared_or_caller_dependent_field_gives_no_cache_hint(connections, monkeypatch):
    location, alert = subgraph(connections, "location"), subgraph(connections, "alert")
    assert (await location('node(id: "nowhere") { id }'))[1]
    assert (await location('node(id: "user:ann") { id }'))[1] is None
    assert (await alert('alert(id: "a") { id }'))[1]
    monkeypatch.setattr(caching, "PUBLIC_FIELDS", PUBLIC_FIELDS - {"Alert.id"})
    assert (await alert('alert(id: "a") { id }'))[1] is None


def add_weather(connection, with_forecast):
    sites = [
        locations.site(id, id, 28, 85 + n / 20, "Asia/Kathmandu") for n, id in enumerate(["hut", "a", "b"])
    ]
    locations.add(connection, sites)
    for site, minutes in zip(sites, (100, 70, 20), strict=True):
        time = START - minutes * MINUTE
        current.record(connection, [new_reading(site.id, site.id, time, Measurements(temperature=1), time)])
    steps = [Step(START + minutes * MINUTE, temperature=1.0) for minutes in (-7, 38, 83, 200, 24 * 60)]
    if with_forecast:
        forecasts.update_outlooks(connection, [new_forecast("model", "hut", START, steps, [], START)])
    gale = Alert(
        "g", "g", "hut", AlertKind.OFFICIAL, Severity.MINOR, "Gale.", "x", START, START, None, START + 99
    )
    alerts.record(connection, [Change(AlertChange.RAISED, gale)], START)


@embedded_only
@pytest.mark.parametrize(
    ("name", "field", "changes"),
    [
        ("location", "current { source }", 3),
        ("location", "hourly(hours: 2) { time }", 6),
        ("location", "forecast(days: 1) { date }", 1),
        ("location", "today { date }", 1),
        ("alert", "alerts { id }", 1),
    ],
)
async def test_a_hint_expires_exactly_when_the_passing_of_time_changes_the_result(
    connections, monkeypatch, name, field, changes
):
    await connections.database.write(add_weather, "current" not in field)
    query = subgraph(connections, name)

    async def query_at(timestamp):
        monkeypatch.setattr(clock, "now", lambda: timestamp)
        return await query(ENTITY % field)

    now, changed = START, 0
    while now < START + DAY // 4:
        response, hint = await query_at(now)
        expiry = hint["expiresAt"]
        for timestamp in [*range(now, expiry, 10 * MINUTE), expiry - 1]:
            assert (await query_at(timestamp))[0] == response
        if (await query_at(expiry))[0] != response:
            changed += 1
        else:
            assert expiry == now + HOUR
        now = expiry
    assert changed == changes


@embedded_only
async def test_trending_is_cached_only_briefly(connections):
    _, hint = await subgraph(connections, "trending")("trendingTags(last: {length: 1, unit: DAYS}) { name }")
    assert hint["expiresAt"] < clock.now() + SECOND


@cluster_only
async def test_results_from_a_replica_or_the_sql_search_fallback_are_cached_only_briefly(
    connections, settings
):
    down = {
        "history_database_url": settings.database_url,
        "elasticsearch_url": f"http://127.0.0.1:{free_port()}",
    }
    degraded = Connections(settings.model_copy(update=down))
    try:
        history = ENTITY % 'history(from: "2020-01-01", to: "2020-01-02") { date }'
        for name, fields in (("history", history), ("location", 'locations(search: "hut") { id }')):
            _, hint = await subgraph(degraded, name)(fields)
            assert hint["expiresAt"] <= clock.now() + SECOND
    finally:
        await degraded.close()


@embedded_only
async def test_search_results_are_evicted_when_the_index_cannot_apply_a_change(connections, settings):
    degraded = Connections(
        settings.model_copy(update={"elasticsearch_url": f"http://127.0.0.1:{free_port()}"})
    )
    try:
        _, consumer = search_index.tasks(degraded)
        with pytest.raises(UnavailableError):
            await consumer.deliver(["current:hut"])
        batches = degraded.log.consume("cache", consumer.topic)
        assert [record.value for record in await anext(batches)] == [b'["places:index"]']
        await batches.aclose()
    finally:
        await degraded.close()
