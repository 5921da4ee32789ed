"""The topics that carry weather. All are keyed by location."""

from collections import defaultdict
from collections.abc import Iterable
from operator import attrgetter

import msgspec

from core.clock import HOUR
from core.log.base import Message, Topic
from core.weather.events import Reading, ReadingBatch, Retraction
from core.weather.forecasts import Forecast

WeatherEvent = Reading | ReadingBatch | Forecast | Retraction

# An imported reading that is older takes the backfill topics. A reading may raise an alert for 2 hours,
# judged against the 3 before it, and none of that window may still be waiting in the backfill by then.
LIVE_FOR = 5 * HOUR

_DECODER = msgspec.json.Decoder(list[WeatherEvent])
_LOCATION = attrgetter("location")

READINGS = Topic("readings", _DECODER, key_of=_LOCATION)
BACKFILL = Topic("backfill", _DECODER, backfill=True, key_of=_LOCATION)
"""Old readings from files."""
WEATHER = Topic("weather", _DECODER, republished=True, key_of=_LOCATION)
"""What the pipeline has validated and versioned."""
WEATHER_BACKFILL = Topic("weather-backfill", _DECODER, backfill=True, republished=True, key_of=_LOCATION)
"""The same for old readings, which stay apart so that no view keeps a live one waiting."""
RETRACTING = Topic("retracting", _DECODER, backfill=True)
"""What the history worker has yet to do of each retraction."""


def by_location(topic: Topic[WeatherEvent], events: Iterable[WeatherEvent]) -> list[Message]:
    grouped: defaultdict[str, list[WeatherEvent]] = defaultdict(list)
    for event in events:
        grouped[event.location].append(event)
    messages = []
    for location, own in grouped.items():
        # In a storm nearly every message is one reading, and a record for each would double its cost.
        if len(own) == 1 and type(own[0]) is Reading and topic.key_of:
            messages.append(Message(topic.name, location, msgspec.json.encode(own), True))
        else:
            messages += topic.messages(location, own)
    return messages
