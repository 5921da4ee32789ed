"""Expected access to the fields and routes of the location subgraph. `../table.py` explains the columns."""

from tests.support.sample_data import LOCATION_ID

PARENT_FIELDS = {
    "Node": "Query.node",
    "Location": "Query.location",
    "Coordinates": "Location.coordinates",
    "DataPoint": "Location.current",
    "SensorValue": "Station.sensors",
}

FIELDS = """
Query.node                          anyone  id: $place
Query.location                      anyone  id: $place
Query.locations                     anyone  search: "Bay"
Subscription.conditions             anyone  locationId: $place
Node.id                             anyone
Location.id                         anyone
Location.name                       anyone
Location.kind                       anyone
Location.country                    anyone
Location.region                     anyone
Location.coordinates                anyone
Location.timeZone                   anyone
Location.current                    anyone
Location.today                      anyone
Location.forecast                   anyone
Location.hourly                     anyone
Location.attributions               anyone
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
DataPoint.units                     anyone
DataPoint.source                    anyone
"""

ROUTES = """
GET  /v1/locations?search=Bay            200 200 200 403 200
GET  /v1/locations/$place?forecast=true  200 200 200 403 200
"""


async def prepare(world):
    world.ids["place"] = LOCATION_ID
