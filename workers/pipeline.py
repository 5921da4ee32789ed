"""Validates what the doors took in, drops repeats, and passes each new event on with its version."""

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
# A batch costs a dozen statements however small it is, here and in every view, which follow this beat.
PACE_SECONDS = 0.2


def parts(connections: Connections) -> list[Part]:
    journaled, slow = bool(connections.settings.kafka), (FORECAST_MARKER,)
    return [
        SqlConsumer(
            NAME, READINGS, partial(admit, READINGS, WEATHER, journaled=journaled), PACE_SECONDS, slow
        ),
        SqlConsumer(NAME, BACKFILL, partial(admit, BACKFILL, WEATHER_BACKFILL, journaled=journaled), 0, slow),
    ]


def admit(
    source: Topic[WeatherEvent],
    onward: Topic[WeatherEvent],
    connection: Connection,
    arrivals: list[WeatherEvent],
    journaled: bool = False,
) -> list[Message]:
    valid = []
    for event in arrivals:
        if faults := _faults(event):
            [message] = source.messages(event.location, [event])
            dead_letters.add(connection, NAME, message, "; ".join(fault.message for fault in faults))
        else:
            valid.append(event)
    retractions.add(connection, [event for event in valid if isinstance(event, Retraction)])
    forecasts = iter(forecast_events.append(connection, [one for one in valid if isinstance(one, Forecast)]))
    readings = iter(appending.append(connection, [one for one in valid if isinstance(one, Arrival)]))
    # The order of arrival is kept, because alerts depend on it.
    stored = [
        next(readings) if isinstance(one, Arrival) else next(forecasts) if isinstance(one, Forecast) else one
        for one in valid
    ]
    new = [event for event in stored if event]
    if journaled:
        journal.add(connection, onward, new, clock.now())
    return by_location(onward, new)


def _faults(event: WeatherEvent) -> list[Fault]:
    if isinstance(event, Reading):
        return reading_faults(event.time, event.values, event.received_at)
    if isinstance(event, ReadingBatch):
        return batch_faults(event)
    return forecast_faults(event) if isinstance(event, Forecast) else retraction_faults(event)
