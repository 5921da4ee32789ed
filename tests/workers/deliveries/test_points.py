import json

import pytest

from core.weather.alerts import AlertKind, Severity
from stores.alerts import subscriptions
from tests.support.fixtures import embedded_only, eventually
from tests.workers.deliveries.test_deliverer import DELIVERY_SETTINGS, add, deliverers, raise_alerts

POINT = "geo:44.43,-110.59"


@pytest.fixture
def settings(settings):
    return settings.model_copy(update=DELIVERY_SETTINGS)


@embedded_only
async def test_a_webhook_names_a_point_by_its_coordinates(connections, receiver):
    await add(connections, receiver, "/ann")
    await connections.database.write(subscriptions.subscribe, "/ann", POINT, Severity.MINOR, list(AlertKind))
    async with deliverers(connections, 1):
        await raise_alerts(connections, location=POINT)
        [request] = await eventually(lambda: receiver.requests["/ann"])
    assert json.loads(request.body)["data"]["alert"]["location"] == {
        "id": POINT,
        "name": "44.43° N, 110.59° W",
    }
