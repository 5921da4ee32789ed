"""The `forecasts` worker: merges each new forecast into its location's outlook (its combined forecast).

It publishes a cache tag for each outlook that changed, so that cached responses are evicted.
"""

from sqlalchemy import Connection

from core.connections import Connections
from core.events import changes
from core.log.base import Message
from core.weather.forecasts import FORECAST_MARKER, Forecast
from core.weather.topics import WEATHER, WEATHER_BACKFILL, WeatherEvent
from stores import forecasts
from workers.runtime.task_types import SqlConsumer, WorkerTask

NAME = "forecasts"
# The pause between batches under load. Nearly every event is then a reading, for which this worker only
# advances its offset.
BATCH_INTERVAL_SECONDS = 0.5


def tasks(connections: Connections) -> list[WorkerTask]:
    return [
        SqlConsumer(
            NAME,
            topic,
            apply,
            BATCH_INTERVAL_SECONDS,
            # A forecast is slow to apply (several milliseconds), so each SQLite transaction gets only a few.
            # They are counted without decoding a message, by searching it for the bytes `FORECAST_MARKER`.
            slow_event_markers=(FORECAST_MARKER,),
            # A message without these bytes has no forecast, and is not decoded. Unlike `FORECAST_MARKER`,
            # they match however the JSON is spaced.
            required_marker=b'"forecast"',
        )
        for topic in (WEATHER, WEATHER_BACKFILL)
    ]


def apply(connection: Connection, events: list[WeatherEvent]) -> list[Message]:
    new = (event for event in events if isinstance(event, Forecast))
    return changes.change_messages(forecasts.update_outlooks(connection, new))
