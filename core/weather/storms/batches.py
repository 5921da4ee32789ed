"""Selects the readings of a batch that the storm detector must evaluate.

Evaluating readings one by one is slow. The readings that are skipped would neither change an alert nor affect
the detector's final state. That state includes the pressure window, a sliding window over the last 3 hours,
and the active alerts (`episodes`).
"""

import numpy as np
from numpy.typing import NDArray

from core.weather.columns import Columns, Floats
from core.weather.events import ALTIMETER
from core.weather.storms.detector import MAX_READING_AGE, DetectorState, Thresholds
from core.weather.storms.pressure import PRESSURE_WINDOW, UNITS_PER_HPA
from core.weather.storms.replay import REPLAY_PERIOD

DETECTOR_INPUTS = (ALTIMETER, "batteryVoltage", "pressure", "windGust", "windSpeed")
"""The measurements that the detector uses."""
# A margin in hPa. The detector rounds each pressure, so a drop this close to a threshold is not skipped.
_ROUNDING_MARGIN = 0.01


def readings_to_evaluate(detector: DetectorState, batch: Columns, thresholds: Thresholds) -> Columns:
    """Returns the readings to evaluate. The batch must not be empty, and must have one arrival time."""
    readings = batch.only(DETECTOR_INPUTS)
    times = readings.times
    # The detector's state must be correct from the earliest of these moments: `MAX_READING_AGE` before the
    # batch arrived (an older reading cannot raise an alert), the time of the last reading, and the start of
    # the oldest active alert. The state at that moment can be rebuilt from the preceding `REPLAY_PERIOD`
    # (6 hours) of readings, so older readings are skipped.
    starts = [episode.alert.starts_at for episode in detector.episodes.values()]
    kept = (
        times >= min(int(readings.received_at[0]) - MAX_READING_AGE, int(times[-1]), *starts) - REPLAY_PERIOD
    )
    if _is_calm(detector, readings, thresholds):
        kept[1:] = False
        if (pressures := readings.get("pressure")) is not None:
            kept |= _retained_by_window(pressures)
    # The last reading, and the last one with each measurement, always affect the final state.
    last_measured = np.where(np.isnan(readings.values), 0, np.arange(len(times))).max(axis=1)
    kept[last_measured] = kept[-1] = True
    return readings.take(kept)


def _is_calm(detector: DetectorState, readings: Columns, thresholds: Thresholds) -> bool:
    """Returns whether the readings are in order, newer than all earlier ones, and within all thresholds.

    It is always false while an alert is active, for a batch longer than the pressure window, and if the batch
    or the window holds altimeter settings (airports' pressures, which are on another scale).
    """
    times = readings.times
    seen = [
        sample.time
        for sample in (detector.pressure.newest, detector.battery, *detector.winds.values())
        if sample
    ]
    is_newer = all(time < times[0] and time <= readings.received_at[0] for time in seen)
    if (
        detector.episodes
        or not is_newer
        or times[-1] - times[0] > PRESSURE_WINDOW
        or not readings.has_rising_times()
    ):
        return False
    # A missing value makes its column's extremes NaN, which fails every comparison below.
    lows = dict(zip(readings.names, readings.values.min(axis=1).tolist(), strict=True))
    highs = dict(zip(readings.names, readings.values.max(axis=1).tolist(), strict=True))
    return (
        not (ALTIMETER in lows or detector.pressure.by_altimeter)
        and all(highs.get(name, 0) <= thresholds.wind for name in ("windSpeed", "windGust"))
        and lows.get("batteryVoltage", thresholds.battery) >= thresholds.battery
        and ("pressure" not in lows or _is_steady(detector, lows["pressure"], highs["pressure"], thresholds))
    )


def _is_steady(detector: DetectorState, low: float, high: float, thresholds: Thresholds) -> bool:
    """Returns whether the batch's and the window's pressures vary too little to contain a drop or a jump.

    A drop raises an alert. A jump is an implausibly large change, which the detector ignores unless the next
    pressure confirms it.
    """
    window = detector.pressure
    # `highs[0]` is the window's maximum, `accepted` its last trusted pressure, and `suspect` an unconfirmed
    # jump. Each is a time and a pressure.
    points = filter(None, (*window.highs[:1], window.accepted, window.suspect))
    known = [pressure / UNITS_PER_HPA for _, pressure in points]
    known += [window.newest.value] if window.newest else []
    spread = max([high, *known]) - min([low, *known])
    return spread + _ROUNDING_MARGIN < min(thresholds.pressure_drop, thresholds.pressure_jump)


def _retained_by_window(pressures: Floats) -> NDArray[np.bool_]:
    """Returns a mask of the pressures that the pressure window would retain.

    They are the last two, and each one that is higher than all later ones. The very last is left out of that
    comparison, because the window stores it separately.
    """
    highest_from = np.maximum.accumulate(pressures[-2::-1])[::-1]
    retained = np.ones(len(pressures), np.bool_)
    retained[:-2] = highest_from[:-1] > highest_from[1:]
    return retained
