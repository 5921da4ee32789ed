"""What a watch makes of a retraction: it judges its last hours again, without what was taken back.

Striking the samples out would not do, because a wrong high has pushed the true ones out of the window.
"""

from collections.abc import Iterable

from core.clock import Millis
from core.weather.alerts import AlertKind, Change, EndReason
from core.weather.events import Reading, Retraction
from core.weather.storms.episodes import Finding
from core.weather.storms.pressure import WINDOW
from core.weather.storms.thresholds import Thresholds
from core.weather.storms.watch import TOO_OLD, Watch

LOOK_BACK = 2 * WINDOW


def remembered(watch: Watch) -> tuple[Millis, Millis] | None:
    """The start and the end of the times to judge again."""
    samples = (watch.pressure.newest, watch.battery, *watch.winds.values())
    newest = max((sample.time for sample in samples if sample), default=None)
    return None if newest is None else (newest - LOOK_BACK, newest + 1)


def retract(
    watch: Watch, retraction: Retraction, standing: Iterable[Reading], since: Millis, limits: Thresholds
) -> list[Change]:
    """`standing` is what is left of the source's readings from `since` on."""
    anew = Watch()
    for reading in sorted(standing, key=lambda one: one.version):
        if _has_taken(watch, reading):
            anew.observe(reading, limits)
    watch.pressure, watch.winds = anew.pressure, anew.winds
    if anew.battery or (watch.battery and retraction.start <= watch.battery.time < retraction.end):
        watch.battery = anew.battery

    changes = []
    for kind, episode in list(watch.episodes.items()):
        start = episode.alert.starts_at
        first = start - WINDOW if kind is AlertKind.PRESSURE_DROP else start
        if kind is AlertKind.STATION_SILENT or retraction.end <= first:
            continue
        if borne_out := anew.episodes.get(kind):
            episode.unrest, alert = borne_out.unrest, borne_out.alert
            if alert.severity is not episode.alert.severity:
                finding = Finding(alert.severity, alert.headline, alert.description or "")
                changes.append(episode.update(retraction.received_at, finding))
        elif first >= since or retraction.start <= start < retraction.end:
            changes.append(watch.end(kind, retraction.received_at, EndReason.CANCELLED))
    return changes


def _has_taken(watch: Watch, reading: Reading) -> bool:
    """The reading store runs ahead of the watch, and a reading that is yet to come must still be new then."""
    if reading.version <= watch.live_version:
        return True
    return reading.version <= watch.backfill_version and reading.received_at - reading.time > TOO_OLD
