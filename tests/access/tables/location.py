"""Expected access to the fields and routes of the location subgraph. `../table.py` explains the columns."""

from core import clock
from core.clock import HOUR
from stores import air_quality
from stores.air_quality import AirQualityHour
from tests.support.sample_data import LOCATION_ID

PARENT_FIELDS = {
    "Node": "Query.node",
    "Location": "Query.location",
    "Coordinates": "Location.coordinates",
    "DataPoint": "Location.current",
    "AirQuality": "Location.airQuality",
    "LocationConnection": "Query.locationPage",
    "LocationEdge": "LocationConnection.edges",
    "MapMarkerConnection": "Query.mapMarkers",
    "MapMarker": "MapMarkerConnection.nodes",
    "SensorValue": "Station.sensors",
}

FIELDS = """
Query.node                          anyone  id: $place
Query.location                      anyone  id: $place
Query.locations                     anyone  search: "Bay"
Query.locationAt                    anyone  latitude: 0.3, longitude: 6.7
Query.locationPage                  anyone  withStations: true
Query.mapMarkers                    anyone  kind: STATION
Subscription.conditions             anyone  locationId: $place
Node.id                             anyone
Location.id                         anyone
Location.name                       anyone
Location.kind                       anyone
Location.country                    anyone
Location.region                     anyone
Location.population                 anyone
Location.coordinates                anyone
Location.timeZone                   anyone
Location.current                    anyone
Location.today                      anyone
Location.forecast                   anyone
Location.hourly                     anyone
Location.forecastStatus             anyone
Location.airQuality                 anyone
Location.attributions               anyone
LocationConnection.edges            anyone
LocationConnection.nodes            anyone
LocationConnection.pageInfo         anyone
LocationEdge.cursor                 anyone
LocationEdge.node                   anyone
MapMarkerConnection.nodes           anyone
MapMarkerConnection.pageInfo        anyone
MapMarker.stationCode               anyone
MapMarker.locationId                anyone
MapMarker.name                      anyone
MapMarker.latitude                  anyone
MapMarker.longitude                 anyone
MapMarker.value                     anyone
MapMarker.time                      anyone
MapMarker.modelled                  anyone
MapMarker.alertSeverity             anyone
MapMarker.alertTitle                anyone
AirQuality.time                     anyone
AirQuality.pm25                     anyone
AirQuality.pm10                     anyone
AirQuality.ozone                    anyone
AirQuality.usAqi                    anyone
AirQuality.europeanAqi              anyone
AirQuality.source                   anyone
Station.current                     anyone
Station.sensors                     anyone
SensorValue.name                    anyone
SensorValue.label                   anyone
SensorValue.value                   anyone
SensorValue.unit                    anyone
SensorValue.time                    anyone
Coordinates.latitude                anyone
Coordinates.longitude               anyone
DataPoint.time                      anyone
DataPoint.temperature               anyone
DataPoint.humidity                  anyone
DataPoint.pressure                  anyone
DataPoint.windSpeed                 anyone
DataPoint.windGust                  anyone
DataPoint.windDirection             anyone
DataPoint.precipitation             anyone
DataPoint.precipitationProbability  anyone
DataPoint.periodStart               anyone
DataPoint.periodEnd                 anyone
DataPoint.uvIndex                   anyone
DataPoint.condition                 anyone
DataPoint.batteryVoltage            anyone
DataPoint.dewPoint                  anyone
DataPoint.feelsLike                 anyone
DataPoint.solarRadiation            anyone
DataPoint.rainRate                  anyone
DataPoint.cloudCover                anyone
DataPoint.visibility                anyone
DataPoint.snowfall                  anyone
DataPoint.isDay                     anyone
DataPoint.distanceKm                anyone
DataPoint.modelled                  anyone
DataPoint.units                     anyone
DataPoint.source                    anyone
"""

ROUTES = """
GET  /v1/locations?search=Bay                                    200 200 200 403 200
GET  /v1/location-pages?withStations=true&weather=true           200 200 200 403 200
GET  /v1/locations/$place?forecast=true&airQuality=true          200 200 200 403 200
GET  /v1/locations/geo:0.3,6.7                                   200 200 200 403 200
GET  /v1/point?latitude=0.3&longitude=6.7                        200 200 200 403 200
"""


async def prepare(world):
    world.ids["place"] = LOCATION_ID
    # The next hour is there in case the test runs into it.
    hours = [AirQualityHour((clock.now() // HOUR + ahead) * HOUR, pm25=8) for ahead in range(2)]
    await world.site.connections.database.write(air_quality.put, {LOCATION_ID: hours})
