"""Ready-made rules, which a user completes with a location or a station."""

from typing import NamedTuple

from msgspec.structs import replace

from core.weather.alerts import Severity
from core.weather.measurements import kind_of
from core.weather.rules.criteria import Criterion


class Template(NamedTuple):
    name: str
    description: str
    criterion: Criterion
    severity: Severity = Severity.MODERATE

    def criterion_in(self, system: str) -> Criterion:
        """Returns the criterion with a round threshold in a system of units."""
        metric = self.criterion
        unit = kind_of(metric.measurement).unit_in(system)
        threshold = round(unit.from_metric(metric.threshold)) if unit else metric.threshold
        return replace(metric, threshold=threshold, units=system)


TEMPLATES = (
    Template("Frost", "The temperature falls below freezing.", Criterion("temperature", False, 0)),
    Template(
        "Frost forecast",
        "The forecast has frost within the next 18 hours.",
        Criterion("temperature", False, 0, forecast_hours=18),
    ),
    Template(
        "Heat", "It stays very hot for half an hour.", Criterion("temperature", True, 35, for_minutes=30)
    ),
    Template("Strong wind", "A gust reaches gale force.", Criterion("windGust", True, 17)),
    Template(
        "Heavy rain",
        "Enough rain for flash floods falls within an hour.",
        Criterion("precipitation", True, 25, sum_minutes=60),
        Severity.SEVERE,
    ),
    Template(
        "Dry soil",
        "The soil stays dry for an hour.",
        Criterion("soilMoisture", False, 20, for_minutes=60),
        Severity.MINOR,
    ),
    Template(
        "Bad air", "Fine particles stay high for half an hour.", Criterion("pm25", True, 35, for_minutes=30)
    ),
    Template("Leak", "A leak sensor is wet.", Criterion("leak", True, 0), Severity.SEVERE),
)
