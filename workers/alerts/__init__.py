"""The alerts worker: detects storms, low batteries and silence for each source, and updates stations'
statuses.

A source is a station or a provider.
"""

from functools import partial

from core.connections import Connections
from core.weather.storms import Thresholds
from core.weather.topics import WEATHER, WEATHER_BACKFILL
from stores import uptime
from workers.alerts import silence
from workers.alerts.judging import CHECKPOINT_SECONDS, NAME, Watching
from workers.kinds import Part, PeriodicJob, StatefulConsumer

__all__ = ["NAME", "parts"]


def parts(connections: Connections) -> list[Part]:
    thresholds = Thresholds.of(connections.settings)
    consumers = [
        StatefulConsumer.of(NAME, WEATHER, partial(Watching, thresholds, backfill=False), CHECKPOINT_SECONDS),
        StatefulConsumer.of(NAME, WEATHER_BACKFILL, partial(Watching, thresholds, backfill=True), 0),
    ]
    return [*consumers, PeriodicJob(silence.NAME, uptime.BEAT_EVERY, partial(silence.listen, connections))]
