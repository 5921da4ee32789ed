"""Sends events through the pipeline to the views, and asks the subgraphs what they show."""

from functools import partial

from core import clock
from core.clock import DAY, HOUR
from core.graphql_calls import Caller
from core.weather.forecasts import Step, stamp_forecast
from core.weather.providers import MET_NORWAY
from core.weather.topics import READINGS, RETRACTING, WEATHER
from subgraphs.history import loaders as history_loaders
from subgraphs.history.schema import schema as history_schema
from subgraphs.hosting.local import LocalSubgraph
from subgraphs.location import loaders as location_loaders
from subgraphs.location.schema import schema as location_schema
from workers import current, forecasts, history, pipeline
from workers.kinds import apply_at_once

WORKERS = (pipeline, current, forecasts, history)
POINT = "{ time source temperature humidity precipitation }"
EVER = 'from: "2000-01-01T00:00:00Z", to: "2200-01-01T00:00:00Z"'
DAYS = 'history(from: "2024-01-01", to: "2024-12-31") { date high low precipitation }'
ASKED = [
    (location_schema, location_loaders, f"current {POINT} hourly(hours: 200) {POINT}"),
    (
        history_schema,
        history_loaders,
        f"raw: series({EVER}, step: RAW) {POINT} hours: series({EVER}) {POINT} days: {DAYS}",
    ),
]


def tomorrow():
    """Forecasts start here, so that no answer changes as the hour turns."""
    return clock.now() // HOUR * HOUR + DAY


def forecast(issued, start, temperatures, location="yard", received_at=None):
    steps = [Step(start + n * HOUR, 0, 60, temperature) for n, temperature in enumerate(temperatures)]
    return stamp_forecast(MET_NORWAY, location, issued, steps, [], received_at or issued)


async def send(connections, *events):
    """Calls the workers as the runner would, until nothing is left to do."""

    async def onward(apply, batch, topic):
        messages = await connections.database.write(apply, batch)
        return [
            event for one in messages if one.topic == topic.name for event in topic.decoder.decode(one.value)
        ]

    admitted = await onward(lambda c, batch: pipeline.admit(READINGS, WEATHER, c, batch), events, WEATHER)
    for view in (current, forecasts):
        await connections.database.write(view.apply, admitted)
    left = await onward(partial(apply_at_once, history.Unsealed), admitted, RETRACTING)
    while left:
        left = await onward(history.retract, left, RETRACTING)


async def answers(connections, location="yard"):
    found = {}
    variables = {"r": [{"__typename": "Location", "id": location}]}
    for schema, loaders, fields in ASKED:
        query = (
            f"query($r: [_Any!]!) {{ _entities(representations: $r) {{ ... on Location {{ {fields} }} }} }}"
        )
        subgraph = LocalSubgraph(schema, loaders.loaders(connections))
        answer = await subgraph.fetch(query, variables, Caller(), mutation=False)
        assert "errors" not in answer, answer
        found |= answer["data"]["_entities"][0]
    return found


def values(points, field="temperature"):
    return [point[field] for point in points]
