"""The `pipeline` worker: validates, deduplicates and stores the weather events that were ingested.

It gives each new reading and forecast a version, and publishes the new events to the `weather` topic, or to
`weather-backfill` for old imported data. The workers that maintain the views consume those topics.
"""

from functools import partial

from sqlalchemy import Connection

from core import clock
from core.connections import Connections
from core.log.base import Message, Topic
from core.weather.batches import batch_faults
from core.weather.events import Reading, ReadingBatch, Retraction
from core.weather.forecasts import FORECAST_MARKER, Forecast, forecast_faults
from core.weather.topics import BACKFILL, READINGS, WEATHER, WEATHER_BACKFILL, WeatherEvent, by_location
from core.weather.validation import Fault, reading_faults, retraction_faults
from stores import dead_letters, forecast_events, journal, retractions
from stores.readings import appending
from stores.readings.appending import Arrival
from workers.kinds import Part, SqlConsumer

NAME = "pipeline"
# Under load, batches start this far apart, because even a tiny batch costs about a dozen SQL statements, here
# and in each downstream worker. Those workers receive their batches at the same rate.
PACE_SECONDS = 0.2


def parts(connections: Connections) -> list[Part]:
    journaled, slow_markers = bool(connections.settings.kafka), (FORECAST_MARKER,)
    return [
        SqlConsumer(
            NAME, READINGS, partial(admit, READINGS, WEATHER, journaled=journaled), PACE_SECONDS, slow_markers
        ),
        SqlConsumer(
            NAME, BACKFILL, partial(admit, BACKFILL, WEATHER_BACKFILL, journaled=journaled), 0, slow_markers
        ),
    ]


def admit(
    input_topic: Topic[WeatherEvent],
    output_topic: Topic[WeatherEvent],
    connection: Connection,
    events: list[WeatherEvent],
    journaled: bool = False,
) -> list[Message]:
    """Stores new events and returns their messages for `output_topic`. Invalid ones become dead letters.

    With `journaled`, the new events are also copied to the journal, from which they can be replayed if Kafka
    loses them.
    """
    valid = []
    for event in events:
        if errors := _validation_errors(event):
            [message] = input_topic.messages(event.location, [event])
            dead_letters.add(connection, NAME, message, "; ".join(error.message for error in errors))
        else:
            valid.append(event)
    retractions.add(connection, [event for event in valid if isinstance(event, Retraction)])
    forecasts = iter(
        forecast_events.append(connection, [event for event in valid if isinstance(event, Forecast)])
    )
    readings = iter(appending.append(connection, [event for event in valid if isinstance(event, Arrival)]))
    # The events keep their order of arrival, because alerts depend on it.
    stored = [
        next(readings)
        if isinstance(event, Arrival)
        else next(forecasts)
        if isinstance(event, Forecast)
        else event
        for event in valid
    ]
    new_events = [event for event in stored if event]
    if journaled:
        journal.add(connection, output_topic, new_events, clock.now())
    return by_location(output_topic, new_events)


def _validation_errors(event: WeatherEvent) -> list[Fault]:
    if isinstance(event, Reading):
        return reading_faults(event.time, event.values, event.received_at)
    if isinstance(event, ReadingBatch):
        return batch_faults(event)
    return forecast_faults(event) if isinstance(event, Forecast) else retraction_faults(event)
