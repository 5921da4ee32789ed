"""Expected access to the fields and routes of the station subgraph. `../table.py` explains the columns."""

import secrets

from tests.support.sample_data import LOCATION_ID, STATION

PARENT_FIELDS = {
    "Station": "Query.station",
    "StationConnection": "Query.stations",
    "StationEdge": "StationConnection.edges",
    "ConsumerLag": "Query.consumerLags",
    "NewStation": "Mutation.rotateStationKey",
}

FIELDS = """
Query.station               anyone    id: $station
Query.stations              operator
Query.consumerLags          operator
Mutation.registerStation    operator  input: {id: $unusedCode, locationId: $place}
Mutation.rotateStationKey   operator  id: $spareStation
Mutation.revokeStation      operator  id: $spareStation
Mutation.setReportEvery     operator  id: $spareStation, seconds: 30
Location.stations           anyone
Station.id                  anyone
Station.code                anyone
Station.name                anyone
Station.location            anyone
Station.reportEvery         anyone
Station.lastSeenAt          anyone
Station.batteryVoltage      anyone
Station.revoked             anyone
StationConnection.edges     operator
StationConnection.nodes     operator
StationConnection.pageInfo  operator
StationEdge.cursor          operator
StationEdge.node            operator
NewStation.station          operator
NewStation.key              operator
ConsumerLag.consumer        operator
ConsumerLag.topic           operator
ConsumerLag.waiting         operator
ConsumerLag.overdue         operator
"""

# These routes need a station's key, and an access token is not accepted as one.
ROUTES = """
POST  /v1/telemetry                                        401 401 401 401 401  {"temperature": 4}
POST  /v1/ecowitt/no-key                                   401 401 401 401 401
GET   /weatherstation/updateweatherstation.php?ID=$place   401 401 401 401 401
"""

REGISTER = "mutation ($input: StationInput!) { registerStation(input: $input) { key } }"


async def prepare(world):
    spare, unused = (f"spare-{secrets.token_hex(4)}" for _ in range(2))
    await world.query("operator", REGISTER, input={"id": spare, "locationId": LOCATION_ID})
    world.ids |= {"station": STATION, "spareStation": spare, "unusedCode": unused}
