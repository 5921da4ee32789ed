"""Validates what the doors took in, drops repeats, and passes each new event on with its version."""

from functools import partial

from sqlalchemy import Connection

from core.connections import Connections
from core.log.base import Message, Topic
from core.weather.events import Reading
from core.weather.forecasts import FORECAST_MARKER, Forecast, forecast_faults
from core.weather.topics import BACKFILL, READINGS, WEATHER, WEATHER_BACKFILL, WeatherEvent, by_location
from core.weather.validation import Fault, reading_faults, retraction_faults
from stores import dead_letters, events
from workers.kinds import Part, SqlConsumer

NAME = "pipeline"
# A batch costs a dozen statements however small it is, here and in every view, which follow this beat.
PACE_SECONDS = 0.2


def parts(connections: Connections) -> list[Part]:
    return [
        SqlConsumer(NAME, READINGS, partial(admit, READINGS, WEATHER), PACE_SECONDS, FORECAST_MARKER),
        SqlConsumer(NAME, BACKFILL, partial(admit, BACKFILL, WEATHER_BACKFILL)),
    ]


def admit(
    source: Topic[WeatherEvent],
    onward: Topic[WeatherEvent],
    connection: Connection,
    arrivals: list[WeatherEvent],
) -> list[Message]:
    valid = []
    for event in arrivals:
        if faults := _faults(event):
            [message] = source.messages(event.location, [event])
            dead_letters.add(connection, NAME, message, "; ".join(fault.message for fault in faults))
        else:
            valid.append(event)
    return by_location(onward, events.append(connection, valid, onward.backfill))


def _faults(event: WeatherEvent) -> list[Fault]:
    if isinstance(event, Reading):
        return reading_faults(event.time, event.values, event.received_at)
    return forecast_faults(event) if isinstance(event, Forecast) else retraction_faults(event)
