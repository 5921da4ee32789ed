"""Expected access to the fields and routes of the alert subgraph. `../table.py` explains the columns."""

from core.weather.warnings.shapes import Shapes
from tests.support.official_warnings import add_areas
from tests.support.sample_data import ALERT, LOCATION_ID

PARENT_FIELDS = {
    "Alert": "Query.alert",
    "AlertConnection": "Query.alertHistory",
    "AlertEventConnection": "Query.alertEvents",
    "AlertEvent": "AlertEventConnection.nodes",
    "AlertSubscription": "User.alertSubscriptions",
    "WarningAreaConnection": "Query.warningAreas",
    "WarningArea": "WarningAreaConnection.nodes",
    "PageInfo": "AlertEventConnection.pageInfo",
}

FIELDS = """
Query.alert                    anyone  id: $alert
Query.alertEvents              anyone  locationIds: [$place], after: "0"
Query.alertHistory             anyone  locationIds: [$place]
Query.warningAreas             anyone
Subscription.alerts            anyone  locationIds: [$place], after: "0"
Mutation.subscribeToAlerts     users   locationId: $place
Mutation.unsubscribeFromAlerts users   locationId: $place
User.alertSubscriptions        owner
AlertSubscription.location     owner
AlertSubscription.minSeverity  owner
AlertSubscription.kinds        owner
Location.alerts                anyone
Alert.id                       anyone
Alert.episodeId                anyone
Alert.location                 anyone
Alert.origin                   anyone
Alert.kind                     anyone
Alert.severity                 anyone
Alert.headline                 anyone
Alert.description              anyone
Alert.event                    anyone
Alert.instruction              anyone
Alert.areaDescription          anyone
Alert.source                   anyone
Alert.startsAt                 anyone
Alert.updatedAt                anyone
Alert.endsAt                   anyone
Alert.endReason                anyone
AlertConnection.nodes          anyone
AlertConnection.pageInfo       anyone
AlertEvent.cursor              anyone
AlertEvent.change              anyone
AlertEvent.alert               anyone
AlertEventConnection.nodes     anyone
AlertEventConnection.pageInfo  anyone
WarningAreaConnection.nodes    anyone
WarningAreaConnection.pageInfo anyone
WarningArea.id                 anyone
WarningArea.episodeId          anyone
WarningArea.event              anyone
WarningArea.severity           anyone
WarningArea.headline           anyone
WarningArea.areaDescription    anyone
WarningArea.source             anyone
WarningArea.startsAt           anyone
WarningArea.endsAt             anyone
WarningArea.geometry           anyone
PageInfo.hasNextPage           anyone
PageInfo.hasPreviousPage       anyone
PageInfo.startCursor           anyone
PageInfo.endCursor             anyone
"""

ROUTES = """
POST  /v1/users/me/locations/$place/subscribe        401 200 200 403 200
POST  /v1/users/me/locations/$place/unsubscribe      401 200 200 403 200
POST  /v1/users/$owner/locations/$place/subscribe    401 200 403 403 403
POST  /v1/users/$owner/locations/$place/unsubscribe  401 200 403 403 403
"""

SUBSCRIBE = "mutation ($id: ID!) { subscribeToAlerts(locationId: $id) { id } }"


async def prepare(world):
    world.ids["alert"] = ALERT
    await world.site.connections.database.write(add_areas, {"at-sea": Shapes([], [(-40, -20, 50)])})
    await world.query("owner", SUBSCRIBE, id=LOCATION_ID)
