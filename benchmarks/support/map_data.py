"""Fills a database with stations that have current readings, for the map's benchmark and tests."""

import random

from core import clock
from core.database import rows
from core.weather.events import Measurements, new_reading
from stores import current, locations
from stores.locations import Location, LocationKind
from stores.stations import registry

# The centres of the clusters of stations, as a latitude and a longitude. They are all in Europe, so that one
# view at zoom level 4 has every station.
_CLUSTERS = ((52, -1), (47, 2), (51, 10), (41, -4), (44, 11), (52, 20), (47, 19), (59, 15))


def add_stations(connection, count):
    """Adds the stations `mast-0` and so on, each at its own site. It is warmer in the south."""
    rng, now = random.Random(0), clock.now()
    sites = []
    for number in range(count):
        latitude, longitude = (round(rng.gauss(degrees, 2), 4) for degrees in rng.choice(_CLUSTERS))
        code = f"mast-{number}"
        sites.append(
            Location(code, f"Mast {number}", LocationKind.SITE, None, None, latitude, longitude, "UTC")
        )
    locations.add(connection, sites)
    stations = [
        (site.id, site.name, site.id, registry.hash_key(registry.new_key()), None, None, None)
        for site in sites
    ]
    rows.put_new(connection, registry.stations, stations)

    def reading(site):
        temperature = round(rng.gauss(62 - site.latitude, 1), 1)
        values = Measurements(temperature, humidity=70, pressure=1013, wind_speed=4, wind_gust=7)
        return new_reading(site.id, site.id, now, values, now)

    current.record(connection, map(reading, sites))
