"""The topics that carry weather. All are keyed by location."""

from collections import defaultdict
from collections.abc import Iterable

import msgspec

from core.clock import HOUR
from core.log.base import Message, Topic
from core.weather.events import Reading, Retraction
from core.weather.forecasts import Forecast

WeatherEvent = Reading | Forecast | Retraction

# An imported reading that is older takes the backfill topics. A reading may raise an alert for 2 hours,
# judged against the 3 before it, and none of that window may still be waiting in the backfill by then.
LIVE_FOR = 5 * HOUR

_DECODER = msgspec.json.Decoder(list[WeatherEvent])

READINGS = Topic("readings", _DECODER)
BACKFILL = Topic("backfill", _DECODER, backfill=True)
"""Old readings from files."""
WEATHER = Topic("weather", _DECODER, republished=True)
"""What the pipeline has validated and versioned."""
WEATHER_BACKFILL = Topic("weather-backfill", _DECODER, backfill=True, republished=True)
"""The same for old readings, which stay apart so that no view keeps a live one waiting."""
RETRACTING = Topic("retracting", _DECODER, backfill=True)
"""What the history worker has yet to do of each retraction."""


def by_location(topic: Topic[WeatherEvent], events: Iterable[WeatherEvent]) -> list[Message]:
    grouped: defaultdict[str, list[WeatherEvent]] = defaultdict(list)
    for event in events:
        grouped[event.location].append(event)
    return [message for location, own in grouped.items() for message in topic.messages(location, own)]
