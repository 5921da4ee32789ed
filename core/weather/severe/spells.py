"""The stretches of a forecast that are past a threshold."""

from collections.abc import Iterable
from typing import NamedTuple

from core.clock import DAY, Millis
from core.weather.severe.limits import Limits
from core.weather.severe.samples import Sample

# Severe periods that are closer together than this belong to one alert. A heat wave is one alert although its
# nights are cool, and a storm whose forecast time has moved is still the same storm.
SAME_WITHIN = DAY


class Spell(NamedTuple):
    """A period in which the forecast is past the threshold of one hazard."""

    hazard: str
    start: Millis
    end: Millis
    peak: Sample
    excess: float
    """How many margins the peak is past the threshold."""


def spells(sorted_samples: Iterable[Sample], limits: Limits) -> list[Spell]:
    by_hazard: dict[str, list[Spell]] = {}
    for sample in sorted_samples:
        measure = limits.measures[sample.measure]
        if (excess := measure.excess(sample.value)) < 0:
            continue
        periods = by_hazard.setdefault(measure.hazard, [])
        if periods and sample.start - periods[-1].end < SAME_WITHIN:
            periods[-1] = periods[-1]._replace(end=max(periods[-1].end, sample.end))
            if excess > periods[-1].excess:
                periods[-1] = periods[-1]._replace(peak=sample, excess=excess)
        else:
            periods.append(Spell(measure.hazard, sample.start, sample.end, sample, excess))
    return [exceedance for periods in by_hazard.values() for exceedance in periods]
