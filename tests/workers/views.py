"""Test helpers that send events through the pipeline to the view workers, and query the results through
GraphQL.
"""

from functools import partial

from core import clock
from core.clock import DAY, HOUR
from core.http.graphql import Caller
from core.weather.forecasts import Step, new_forecast
from core.weather.providers import MET_NORWAY
from core.weather.topics import READINGS, RETRACTING, WEATHER
from subgraphs.history import loaders as history_loaders
from subgraphs.history.schema import schema as history_schema
from subgraphs.hosting.local import LocalSubgraph
from subgraphs.location import loaders as location_loaders
from subgraphs.location.schema import schema as location_schema
from workers import current, forecasts, history, pipeline
from workers.runtime.task_types import apply_and_save

WORKERS = (pipeline, current, forecasts, history)
POINT = "{ time source temperature humidity precipitation }"
ALL_TIME = 'from: "2000-01-01T00:00:00Z", to: "2200-01-01T00:00:00Z"'
DAYS = 'history(from: "2024-01-01", to: "2024-12-31") { date high low precipitation }'
QUERIES = [
    (location_schema, location_loaders, f"current {POINT} hourly(hours: 200) {POINT}"),
    (
        history_schema,
        history_loaders,
        f"raw: series({ALL_TIME}, step: RAW) {POINT} hours: series({ALL_TIME}) {POINT} days: {DAYS}",
    ),
]


def tomorrow():
    """Returns a start time for forecasts that is far enough ahead that no result changes when the hour
    changes.
    """
    return clock.now() // HOUR * HOUR + DAY


def forecast(issued, start, temperatures, location="yard", received_at=None):
    steps = [Step(start + n * HOUR, 0, 60, temperature) for n, temperature in enumerate(temperatures)]
    return new_forecast(MET_NORWAY, location, issued, steps, [], received_at or issued)


async def send(connections, *events):
    """Calls the workers' functions directly, as the runner would, until no work remains."""

    async def published_events(apply, batch, topic):
        messages = await connections.database.write(apply, batch)
        return [
            event
            for message in messages
            if message.topic == topic.name
            for event in topic.decoder.decode(message.value)
        ]

    accepted = await published_events(
        lambda c, batch: pipeline.process_batch(READINGS, WEATHER, c, batch), events, WEATHER
    )
    for view in (current, forecasts):
        await connections.database.write(view.apply, accepted)
    retractions = await published_events(
        partial(apply_and_save, history.UnsealedReadings), accepted, RETRACTING
    )
    while retractions:
        retractions = await published_events(history.retract, retractions, RETRACTING)


async def query_views(connections, location="yard"):
    """Returns the location's current conditions, forecast and history, as the subgraphs report them."""
    results = {}
    variables = {"r": [{"__typename": "Location", "id": location}]}
    for schema, loaders, fields in QUERIES:
        query = (
            f"query($r: [_Any!]!) {{ _entities(representations: $r) {{ ... on Location {{ {fields} }} }} }}"
        )
        subgraph = LocalSubgraph(schema, loaders.loaders(connections))
        response = await subgraph.fetch(query, variables, Caller(), mutation=False)
        assert "errors" not in response, response
        results |= response["data"]["_entities"][0]
    return results


def values(points, field="temperature"):
    return [point[field] for point in points]
