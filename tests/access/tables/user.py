"""Expected access to the fields and routes of the user subgraph. `../table.py` explains the columns."""

from tests.support.sample_data import LOCATION_ID

PARENT_FIELDS = {"User": "Query.user"}

FIELDS = """
Query.me                 users
Query.isOperator         anyone
Query.user               anyone  id: $owner
Mutation.updateProfile   users   name: "Ann"
Mutation.saveLocation    users   locationId: $place
Mutation.removeLocation  users   locationId: $place
Mutation.deleteAccount   users
User.id                  anyone
User.name                anyone
User.avatarUrl           anyone
User.email               owner
User.units               owner
User.locations           owner
"""

ROUTES = """
GET     /v1/users/me/locations             401 200 200 403 200
POST    /v1/users/me/locations             401 201 201 403 201  {"location": "$place"}
DELETE  /v1/users/me/locations/$place      401 204 204 403 204
GET     /v1/users/$owner/locations         401 200 403 403 200
POST    /v1/users/$owner/locations         401 201 403 403 403  {"location": "$place"}
DELETE  /v1/users/$owner/locations/$place  401 204 403 403 403
"""

SAVE = "mutation ($id: ID!) { saveLocation(locationId: $id) { id } }"


async def prepare(world):
    world.ids["owner"] = (await world.query("owner", SAVE, id=LOCATION_ID))["saveLocation"]["id"]
