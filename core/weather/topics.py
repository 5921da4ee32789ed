"""The event log topics that carry weather events. All are keyed by location.

A retraction is an event that deletes a station's or provider's readings in a time range. The consumers of a
`backfill` topic have low priority. A `republished` topic's events are published again after the database is
restored from a backup.
"""

from collections import defaultdict
from collections.abc import Iterable
from operator import attrgetter

import msgspec

from core.clock import HOUR
from core.log.base import Message, Topic
from core.weather.events import Reading, ReadingBatch, Retraction
from core.weather.forecasts import Forecast

WeatherEvent = Reading | ReadingBatch | Forecast | Retraction

# An imported reading older than this goes to the backfill topics. A reading can raise an alert until it is 2
# hours old, and is compared with the 3 hours before it. No reading in those 5 hours may be left waiting in
# the slower backfill topics.
MAX_LIVE_AGE = 5 * HOUR

_DECODER = msgspec.json.Decoder(list[WeatherEvent])
_LOCATION = attrgetter("location")

READINGS = Topic("readings", _DECODER, key_of=_LOCATION)
"""Live readings, forecasts and retractions as they were ingested."""
BACKFILL = Topic("backfill", _DECODER, backfill=True, key_of=_LOCATION)
"""Old readings imported from files."""
WEATHER = Topic("weather", _DECODER, republished=True, key_of=_LOCATION)
"""The events that the pipeline worker has validated, deduplicated and given a version (sequence number)."""
WEATHER_BACKFILL = Topic("weather-backfill", _DECODER, backfill=True, republished=True, key_of=_LOCATION)
"""The same as `WEATHER` for old readings, which have their own topic so that they never delay live ones."""
RETRACTING = Topic("retracting", _DECODER, backfill=True)
"""Unfinished retractions, each with the time range whose readings the history worker has yet to delete."""


def by_location(topic: Topic[WeatherEvent], events: Iterable[WeatherEvent]) -> list[Message]:
    """Encodes the events as messages for the topic, grouped and keyed by location."""
    grouped: defaultdict[str, list[WeatherEvent]] = defaultdict(list)
    for event in events:
        grouped[event.location].append(event)
    messages = []
    for location, group in grouped.items():
        # Under load nearly every message is a single reading, and a log record of its own would double its
        # cost. The message is therefore marked `mergeable`, so that it can share a record with other
        # locations' messages. Merging requires the topic's `key_of`, which recovers each event's key.
        if len(group) == 1 and type(group[0]) is Reading and topic.key_of:
            messages.append(Message(topic.name, location, msgspec.json.encode(group), mergeable=True))
        else:
            messages += topic.messages(location, group)
    return messages
