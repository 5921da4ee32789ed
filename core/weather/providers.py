"""The names and attributions of the external weather providers.

A reading's `source` is one of these names or a station's code. Each name contains a space, which a station's
code cannot, so the two never collide.
"""

from collections.abc import Iterable

METAR = "NOAA METAR"
OPEN_METEO = "Open-Meteo forecast"
OPEN_METEO_ARCHIVE = "Open-Meteo archive (modelled)"
OPEN_METEO_AIR = "Open-Meteo air quality"
MET_NORWAY = "MET Norway"

MODEL_PROVIDERS = frozenset({OPEN_METEO, OPEN_METEO_ARCHIVE, MET_NORWAY})
"""The providers whose readings come from a weather model. Such readings raise no storm alerts."""

_CC_BY = "CC BY 4.0 (https://creativecommons.org/licenses/by/4.0/)"
_OPEN_METEO_CREDIT = f"Weather data by Open-Meteo.com (https://open-meteo.com/), {_CC_BY}"
CREDITS = {
    METAR: "Airport reports from NOAA's Aviation Weather Center (https://aviationweather.gov/)",
    OPEN_METEO: _OPEN_METEO_CREDIT,
    OPEN_METEO_ARCHIVE: _OPEN_METEO_CREDIT,
    OPEN_METEO_AIR: "Air quality from the Copernicus Atmosphere Monitoring Service (CAMS), "
    f"through Open-Meteo.com (https://open-meteo.com/), {_CC_BY}",
    MET_NORWAY: f"Based on data from MET Norway (https://www.met.no/), {_CC_BY}",
}


def credits_for(sources: Iterable[str]) -> list[str]:
    return sorted({CREDITS[source] for source in sources if source in CREDITS})
