"""The names and attributions of the external weather providers.

A reading's `source` is one of these names or a station's code. Each name contains a space, which a station's
code cannot, so the two never collide.
"""

from collections.abc import Iterable

METAR = "NOAA METAR"
OPEN_METEO = "Open-Meteo forecast"
MET_NORWAY = "MET Norway"

MODEL_PROVIDERS = frozenset({OPEN_METEO, MET_NORWAY})
"""The providers whose readings come from a forecast model. Such readings raise no storm alerts."""

_CC_BY = "CC BY 4.0 (https://creativecommons.org/licenses/by/4.0/)"
CREDITS = {
    METAR: "Airport reports from NOAA's Aviation Weather Center (https://aviationweather.gov/)",
    OPEN_METEO: f"Weather data by Open-Meteo.com (https://open-meteo.com/), {_CC_BY}",
    MET_NORWAY: f"Based on data from MET Norway (https://www.met.no/), {_CC_BY}",
}


def credits_for(sources: Iterable[str]) -> list[str]:
    return sorted({CREDITS[source] for source in sources if source in CREDITS})
