"""The `pipeline` worker: validates, deduplicates and stores the weather events that were ingested.

The events are readings, forecasts and retractions (deletions of readings). The worker gives each new reading
and forecast a version (a sequence number), and publishes the new events to the `weather` topic, or to
`weather-backfill` for old imported data. The other weather workers consume those topics.
"""

from functools import partial

from sqlalchemy import Connection

from core import clock
from core.connections import Connections
from core.log.base import Message, Topic
from core.weather.batches import validate_batch
from core.weather.events import Reading, ReadingBatch, Retraction
from core.weather.forecasts import FORECAST_MARKER, Forecast, validate_forecast
from core.weather.topics import BACKFILL, READINGS, WEATHER, WEATHER_BACKFILL, WeatherEvent, by_location
from core.weather.validation import FieldError, validate_reading, validate_retraction
from stores import forecasts as forecast_store
from stores.bookkeeping import dead_letters, journal
from stores.readings import retractions, streams
from stores.readings.streams import ReadingEvent
from workers.runtime.task_types import SqlConsumer, WorkerTask

NAME = "pipeline"
# When events arrive in quick succession, batches start at least this far apart, unless there is a backlog.
# Fewer, larger batches are cheaper, because even a tiny one costs about a dozen SQL statements, both here and
# in each worker that consumes this worker's output.
BATCH_INTERVAL_SECONDS = 0.2


def tasks(connections: Connections) -> list[WorkerTask]:
    journaled = bool(connections.settings.kafka)
    # Forecasts are slow to store, so only a few go in one SQLite transaction. This byte string occurs once in
    # each encoded forecast, so the forecasts in a message can be counted without decoding it.
    slow_markers = (FORECAST_MARKER,)
    return [
        SqlConsumer(
            NAME,
            READINGS,
            partial(process_batch, READINGS, WEATHER, journaled=journaled),
            BATCH_INTERVAL_SECONDS,
            slow_markers,
        ),
        SqlConsumer(
            NAME,
            BACKFILL,
            partial(process_batch, BACKFILL, WEATHER_BACKFILL, journaled=journaled),
            slow_event_markers=slow_markers,
        ),
    ]


def process_batch(
    input_topic: Topic[WeatherEvent],
    output_topic: Topic[WeatherEvent],
    connection: Connection,
    events: list[WeatherEvent],
    journaled: bool = False,
) -> list[Message]:
    """Stores new events and returns their messages for `output_topic`. Invalid ones become dead letters.

    With `journaled`, the new events are also copied to the journal, a SQL table from which they can be
    replayed if Kafka loses them.
    """
    valid = []
    for event in events:
        if errors := _validation_errors(event):
            [message] = input_topic.messages(event.location, [event])
            dead_letters.add(connection, NAME, message, "; ".join(error.message for error in errors))
        else:
            valid.append(event)
    retractions.add(connection, [event for event in valid if isinstance(event, Retraction)])
    # Both stores return one item for each event: the event with its version, or None if nothing in it is new.
    # A `ReadingEvent` is one reading or a batch of them.
    forecasts = iter(
        forecast_store.append_events(connection, [event for event in valid if isinstance(event, Forecast)])
    )
    readings = iter(streams.append(connection, [event for event in valid if isinstance(event, ReadingEvent)]))
    # The events keep their order of arrival, because alerts depend on it.
    stored = [
        next(readings)
        if isinstance(event, ReadingEvent)
        else next(forecasts)
        if isinstance(event, Forecast)
        else event
        for event in valid
    ]
    new_events = [event for event in stored if event]
    if journaled:
        journal.add(connection, output_topic, new_events, clock.now())
    return by_location(output_topic, new_events)


def _validation_errors(event: WeatherEvent) -> list[FieldError]:
    if isinstance(event, Reading):
        return validate_reading(event.time, event.values, event.received_at)
    if isinstance(event, ReadingBatch):
        return validate_batch(event)
    return validate_forecast(event) if isinstance(event, Forecast) else validate_retraction(event)
