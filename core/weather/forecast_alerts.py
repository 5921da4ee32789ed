"""The rules that raise, update and end alerts for severe forecasts. They do no I/O.

A location's outlook (its merged forecast) is turned into samples of wind, gust, heat, cold and rain. Samples
past a threshold are grouped into exceedances, which are then compared with the alerts already issued.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, Self

import msgspec
from msgspec.structs import replace

from core.clock import DAY, HOUR, Millis
from core.settings import Settings
from core.weather.alerts import (
    Alert,
    AlertChange,
    AlertKind,
    Change,
    EndReason,
    Severity,
    Wording,
    other_wordings,
)
from core.weather.events import event_id
from core.weather.forecasts import Step
from core.weather.outlook import Outlook
from core.weather.summary import higher, lower
from core.weather.units import SYMBOLS_BY_SYSTEM, UNITS_BY_SYSTEM, Quantity

# Severe periods that are closer together than this belong to one alert. A heat wave is one alert although its
# nights are cool, and a storm whose forecast time has moved is still the same storm.
MERGE_WITHIN = DAY

EVALUATE_EVERY = HOUR
"""How often a location with a forecast is evaluated even if the forecast has not changed."""
SIGNIFICANT_SHIFT = 3 * HOUR
"""An alert is updated if its start or end moves by at least this much."""
SIGNIFICANT_MARGINS = 2
"""An alert is updated if its peak changes by at least this many times its threshold's `margin`."""
# An alert's own provider takes precedence for this long after it last confirmed the alert. Otherwise two
# providers that disagree would alternately raise and clear the alert as each issues a newer forecast.
SOURCE_PRECEDENCE = 2 * HOUR

# Each measure's headline, with the quantity and the metric unit of its value.
_HEADLINES = {
    "wind": ("Wind of up to {} is forecast.", Quantity.SPEED, "m/s"),
    "gust": ("Wind gusts of up to {} are forecast.", Quantity.SPEED, "m/s"),
    "heat": ("Heat of up to {} is forecast.", Quantity.TEMPERATURE, "°C"),
    "cold": ("Cold of down to {} is forecast.", Quantity.TEMPERATURE, "°C"),
    "rain": ("Rain or snow of {} in 24 hours is forecast.", Quantity.LENGTH, "mm"),
}


class MeasureThreshold(NamedTuple):
    """The threshold for one forecast quantity, or measure: wind, gust, heat, cold or rain."""

    hazard: str
    """Measures with the same hazard, such as wind and gust, share one alert."""
    threshold: float
    margin: float
    """The hysteresis: how far short of the threshold a forecast must be to clear an alert. It is negative if
    lower values are worse.
    """

    def excess(self, value: float) -> float:
        """Returns how far the value is past the threshold, in margins, so that measures can be compared."""
        return round((value - self.threshold) / self.margin, 6)


class ForecastThresholds(NamedTuple):
    measures: dict[str, MeasureThreshold]
    horizon: Millis
    """An alert is raised once the severe weather is due to start within this time from now."""
    max_age: Millis
    """Forecasts issued longer ago than this are ignored."""

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        wind, gust = settings.forecast_alert_wind, settings.forecast_alert_gust
        rain = settings.forecast_alert_rain
        measures = {
            "wind": MeasureThreshold("wind", wind, wind / 10),
            "gust": MeasureThreshold("wind", gust, gust / 10),
            "heat": MeasureThreshold("heat", settings.forecast_alert_heat, 2),
            "cold": MeasureThreshold("cold", settings.forecast_alert_cold, -2),
            "rain": MeasureThreshold("rain", rain, rain / 4),
        }
        horizon, max_age = settings.forecast_alert_horizon_hours, settings.forecast_alert_max_age_hours
        return cls(measures, horizon * HOUR, max_age * HOUR)


class ForecastSample(NamedTuple):
    """The forecast value of one quantity (`measure`) for one period, and the provider it came from."""

    start: Millis
    end: Millis
    measure: str
    value: float
    source: str


class Exceedance(NamedTuple):
    """A period in which the forecast is past the threshold of one hazard."""

    hazard: str
    """One of "wind", "heat", "cold" and "rain"."""
    start: Millis
    end: Millis
    peak: ForecastSample
    excess: float
    """How far the peak is past the threshold, as a multiple of the threshold's `margin`."""


class IssuedAlert(msgspec.Struct, frozen=True):
    """An active alert, with the peak value and end time that subscribers were last notified of."""

    alert: Alert
    measure: str
    """The quantity that `value` is the peak of: wind, gust, heat, cold or rain."""
    value: float
    end: Millis
    confirmed_at: Millis
    """When a forecast from the alert's own provider last confirmed it."""

    def is_near(self, other: Exceedance | ForecastSample) -> bool:
        """Returns whether the other period is close enough in time to belong to this alert."""
        return other.start - self.end < MERGE_WITHIN and self.alert.starts_at - other.end < MERGE_WITHIN

    def accepts_source(self, source: str, now: Millis) -> bool:
        """Returns whether a forecast from this provider may downgrade, move or clear the alert."""
        return source == self.alert.source or now - self.confirmed_at >= SOURCE_PRECEDENCE


class Evaluation(NamedTuple):
    """The alert changes at one location, and the alerts that are active after them."""

    changes: list[Change]
    issued: list[IssuedAlert]
    due_at: Millis | None
    """When to evaluate the location again, because the passing of time alone could change an alert."""


def evaluate_forecast(
    location: str,
    outlook: Outlook,
    forecast_ids: Sequence[str],
    previous: Sequence[IssuedAlert],
    thresholds: ForecastThresholds,
    now: Millis,
) -> Evaluation:
    """Compares a location's merged forecast with its active alerts, and raises, updates or ends them.

    `forecast_ids` identifies the forecasts behind the outlook. A new alert's id is derived from them, so
    replaying the same forecasts gives the same id.
    """
    # Rain that has already fallen raises no new alert, but it still counts towards an active rain alert.
    rain_since = min([now, *(issued.alert.starts_at for issued in previous if issued.measure == "rain")])
    upcoming = forecast_samples(outlook, now, rain_since)
    exceedances = find_exceedances(upcoming, thresholds)
    unmatched = list(exceedances)
    changes, still_issued = [], []
    for issued in sorted(previous, key=lambda issued: issued.alert.starts_at):
        hazard = thresholds.measures[issued.measure].hazard
        near = [
            exceedance
            for exceedance in unmatched
            if exceedance.hazard == hazard and issued.is_near(exceedance)
        ]
        if near:
            unmatched.remove(exceedance := min(near, key=lambda exceedance: abs(exceedance.end - issued.end)))
            if _needs_update(issued, exceedance, thresholds, now):
                issued = _issue_alert(issued.alert.id, location, exceedance, issued, now)
                changes.append(Change(AlertChange.UPDATED, issued.alert))
            still_issued.append(
                replace(issued, confirmed_at=now) if exceedance.peak.source == issued.alert.source else issued
            )
        elif issued.end <= now or _is_cleared(issued, upcoming, thresholds, now):
            reason = EndReason.EXPIRED if issued.end <= now else EndReason.CLEARED
            ended = replace(issued.alert, updated_at=now, ends_at=min(issued.end, now), end_reason=reason)
            changes.append(Change(AlertChange.ENDED, ended))
        else:
            still_issued.append(issued)
    due_times = [now + EVALUATE_EVERY] if upcoming else []
    for exceedance in unmatched:
        if exceedance.start <= now + thresholds.horizon:
            id = event_id(location, exceedance.hazard, exceedance.start, forecast_ids)
            still_issued.append(_issue_alert(id, location, exceedance, None, now))
            changes.append(Change(AlertChange.RAISED, still_issued[-1].alert))
        else:
            due_times.append(exceedance.start - thresholds.horizon)
    return Evaluation(
        changes, still_issued, min([*due_times, *(issued.end for issued in still_issued)], default=None)
    )


def forecast_samples(outlook: Outlook, now: Millis, rain_since: Millis) -> list[ForecastSample]:
    """Returns the samples that end after `now`, sorted by start. Rain is totalled from `rain_since`."""
    steps = _steps_since(outlook, min(now, rain_since))
    return sorted(
        sample
        for sample in (*_wind_and_temperature_samples(steps), *_rain_samples(steps, rain_since))
        if sample.end > now
    )


def _steps_since(outlook: Outlook, since: Millis) -> list[Step]:
    """Returns the forecast's time steps from about `since` on. A day that has none becomes one step."""
    steps: list[Step] = []
    for outlook_day in outlook.days:
        day = outlook_day.day
        # A step's period may extend into the next day.
        if day.end + DAY > since:
            minutes = (day.end - day.start) * 60 // HOUR
            whole_day = Step(
                day.start,
                minutes_before=0,
                minutes_after=minutes,
                high=day.high,
                low=day.low,
                precipitation=day.precipitation,
                wind_speed=day.wind_speed,
                wind_gust=day.wind_gust,
                # In an outlook that an earlier release stored, a day does not record its provider.
                source=outlook_day.source or outlook.sources[0],
            )
            steps += outlook_day.steps() or [whole_day]
    return steps


def _wind_and_temperature_samples(steps: list[Step]) -> Iterator[ForecastSample]:
    for step in steps:
        _, period_end = step.period
        end = max(step.time + HOUR, period_end)
        for measure, value in (
            ("wind", step.wind_speed),
            ("gust", step.wind_gust),
            ("heat", higher(step.temperature, step.high)),
            ("cold", lower(step.temperature, step.low)),
        ):
            if value is not None:
                yield ForecastSample(step.time, end, measure, value, step.source)


def _rain_samples(steps: list[Step], since: Millis) -> Iterator[ForecastSample]:
    """For each period with rain, yields the total of the 24 hours that end with it. A dry period yields 0."""
    # The start and the amount of each rainy period within the 24 hours, oldest first.
    rainy_periods: deque[tuple[Millis, float]] = deque()
    for step in steps:
        start, end = step.period
        if step.precipitation is None or end <= since:
            continue
        if not step.precipitation:
            yield ForecastSample(start, end, "rain", 0, step.source)
            continue
        while rainy_periods and rainy_periods[0][0] < end - DAY:
            rainy_periods.popleft()
        rainy_periods.append((start, step.precipitation))
        yield ForecastSample(
            rainy_periods[0][0], end, "rain", sum(amount for _, amount in rainy_periods), step.source
        )


def find_exceedances(
    sorted_samples: Iterable[ForecastSample], thresholds: ForecastThresholds
) -> list[Exceedance]:
    """Groups the samples that are past their threshold into periods, separately for each hazard."""
    by_hazard: dict[str, list[Exceedance]] = {}
    for sample in sorted_samples:
        measure = thresholds.measures[sample.measure]
        if (excess := measure.excess(sample.value)) < 0:
            continue
        periods = by_hazard.setdefault(measure.hazard, [])
        if periods and sample.start - periods[-1].end < MERGE_WITHIN:
            periods[-1] = periods[-1]._replace(end=max(periods[-1].end, sample.end))
            if excess > periods[-1].excess:
                periods[-1] = periods[-1]._replace(peak=sample, excess=excess)
        else:
            periods.append(Exceedance(measure.hazard, sample.start, sample.end, sample, excess))
    return [exceedance for periods in by_hazard.values() for exceedance in periods]


def _needs_update(
    issued: IssuedAlert, exceedance: Exceedance, thresholds: ForecastThresholds, now: Millis
) -> bool:
    """Returns whether the forecast differs enough from the issued alert to notify subscribers again."""
    worse_by = exceedance.excess - thresholds.measures[issued.measure].excess(issued.value)
    would_expire_early = exceedance.end > issued.end and issued.end <= now + EVALUATE_EVERY
    if would_expire_early or worse_by >= SIGNIFICANT_MARGINS:
        return True
    if not issued.accepts_source(exceedance.peak.source, now):
        return False
    # Past samples are dropped, so after the alert has started, even an unchanged forecast gives a later start
    # and possibly a milder peak. Those two changes therefore count only before the alert starts.
    moved = [(issued.end, exceedance.end)]
    if issued.alert.starts_at > now:
        if worse_by <= -SIGNIFICANT_MARGINS:
            return True
        moved.append((issued.alert.starts_at, exceedance.start))
    return any(
        abs(old - new) >= SIGNIFICANT_SHIFT and min(old, new) <= now + thresholds.horizon
        for old, new in moved
    )


def _is_cleared(
    issued: IssuedAlert, upcoming: Sequence[ForecastSample], thresholds: ForecastThresholds, now: Millis
) -> bool:
    """Returns whether the forecast for the alert's period is at least one margin short of the threshold.

    A missing value does not clear an alert.
    """
    measures = thresholds.measures
    near = [
        sample
        for sample in upcoming
        if measures[sample.measure].hazard == measures[issued.measure].hazard and issued.is_near(sample)
    ]
    same_measure = [sample for sample in near if sample.measure == issued.measure]
    during = [
        sample for sample in same_measure if sample.start < issued.end and sample.end > issued.alert.starts_at
    ]
    return (
        bool(during)
        and same_measure[-1].end >= issued.end
        and all(issued.accepts_source(sample.source, now) for sample in during)
        and all(measures[sample.measure].excess(sample.value) <= -1 for sample in near)
    )


def _issue_alert(
    id: str,
    location: str,
    exceedance: Exceedance,
    previous: IssuedAlert | None,
    now: Millis,
) -> IssuedAlert:
    peak = exceedance.peak
    start = previous.alert.starts_at if previous and previous.alert.starts_at <= now else exceedance.start
    alert = Alert(
        id=id,
        episode_id=id,  # An episode groups one storm's alerts at several locations. This alert stands alone.
        location=location,
        kind=AlertKind.FORECAST,
        severity=Severity.SEVERE,
        headline=_write_headline(peak, "METRIC").headline,
        source=peak.source,
        starts_at=start,
        updated_at=now,
        ends_at=exceedance.end,
        wordings=other_wordings(partial(_write_headline, peak)),
    )
    return IssuedAlert(alert, peak.measure, peak.value, exceedance.end, now)


def _write_headline(peak: ForecastSample, system: str) -> Wording:
    template, quantity, symbol = _HEADLINES[peak.measure]
    value = peak.value
    if unit := UNITS_BY_SYSTEM[system].get(quantity):
        value, symbol = unit.from_metric(value), SYMBOLS_BY_SYSTEM[system][quantity]
    # A whole inch is too coarse, and the symbol would make the headline read "2 in in 24 hours".
    return Wording(template.format(f"{value:.1f} inches" if symbol == "in" else f"{round(value)} {symbol}"))
