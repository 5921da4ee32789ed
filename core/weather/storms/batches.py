"""Which readings of a batch the detector has to see. The others would raise nothing and leave no trace."""

import numpy as np
from numpy.typing import NDArray

from core.weather.columns import Columns, Floats
from core.weather.events import ALTIMETER
from core.weather.storms.pressure import PER_HPA, WINDOW
from core.weather.storms.retracting import LOOK_BACK
from core.weather.storms.thresholds import Thresholds
from core.weather.storms.watch import TOO_OLD, Watch

JUDGED = (ALTIMETER, "batteryVoltage", "pressure", "windGust", "windSpeed")
# In hPa. The detector rounds each pressure, so a fall this near a threshold is left to it.
_ROUNDING = 0.01


def worth_judging(watch: Watch, batch: Columns, limits: Thresholds) -> Columns:
    """Takes at least one reading, all received together."""
    readings = batch.only(JUDGED)
    times = readings.times
    # An older one cannot raise an alert or end one, and later ones push it out of the window.
    starts = [episode.alert.starts_at for episode in watch.episodes.values()]
    kept = times >= min(int(readings.received_at[0]) - TOO_OLD, int(times[-1]), *starts) - LOOK_BACK
    if _is_calm(watch, readings, limits):
        kept[1:] = False
        if (pressures := readings.get("pressure")) is not None:
            kept |= _remembered(pressures)
    last_measured = np.where(np.isnan(readings.values), 0, np.arange(len(times))).max(axis=1)
    kept[last_measured] = kept[-1] = True
    return readings.take(kept)


def _is_calm(watch: Watch, readings: Columns, limits: Thresholds) -> bool:
    """Whether they follow all that the watch has seen, in order, and stay clear of every threshold."""
    times = readings.times
    seen = [sample.time for sample in (watch.pressure.newest, watch.battery, *watch.winds.values()) if sample]
    follows = all(time < times[0] and time <= readings.received_at[0] for time in seen)
    if watch.episodes or not follows or times[-1] - times[0] > WINDOW or not readings.has_rising_times():
        return False
    # A missing value makes these NaN, which fails every comparison.
    lows = dict(zip(readings.names, readings.values.min(axis=1).tolist(), strict=True))
    highs = dict(zip(readings.names, readings.values.max(axis=1).tolist(), strict=True))
    return (
        not (ALTIMETER in lows or watch.pressure.by_altimeter)
        and all(highs.get(name, 0) <= limits.wind for name in ("windSpeed", "windGust"))
        and lows.get("batteryVoltage", limits.battery) >= limits.battery
        and ("pressure" not in lows or _is_steady(watch, lows["pressure"], highs["pressure"], limits))
    )


def _is_steady(watch: Watch, low: float, high: float, limits: Thresholds) -> bool:
    window = watch.pressure
    known = [point[1] / PER_HPA for point in (*window.highs[:1], window.accepted, window.held) if point]
    known += [window.newest.value] if window.newest else []
    spread = max([high, *known]) - min([low, *known])
    return spread + _ROUNDING < min(limits.pressure_drop, limits.pressure_jump)


def _remembered(pressures: Floats) -> NDArray[np.bool_]:
    """The last two, and each that is higher than all later ones. The window keeps the last apart."""
    highest_from = np.maximum.accumulate(pressures[-2::-1])[::-1]
    remembered = np.ones(len(pressures), np.bool_)
    remembered[:-2] = highest_from[:-1] > highest_from[1:]
    return remembered
