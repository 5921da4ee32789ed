from standardwebhooks import Webhook

from tests.support.fixtures import eventually
from tests.support.installation import installation
from tests.support.sample_data import LOCATION_ID, add_sample, long_timeout_settings
from tests.workers.deliveries import browser
from tests.workers.deliveries.test_deliverer import DELIVERY_SETTINGS, raise_alerts

SUBSCRIBE = "mutation ($id: ID!) { subscribeToAlerts(locationId: $id) { id } }"
ADD_WEBHOOK = "mutation ($url: String!) { addWebhook(url: $url) { secret webhook { id } } }"
KEYS = f'p256dh: "{browser.P256DH}", auth: "{browser.AUTH}"'
ADD_DEVICE = f"mutation ($url: String!) {{ addDevice(endpoint: $url, {KEYS}) }}"
REMOVE = "mutation ($id: ID!) { removeWebhook(id: $id) }"


async def test_a_user_adds_endpoints_and_gets_their_alerts_there(tmp_path, receiver):
    async with installation(long_timeout_settings(tmp_path, **DELIVERY_SETTINGS)) as site:
        await add_sample(site)
        ann = await site.auth_headers("ann")

        async def execute(query, **variables):
            return await site.client.query(query, ann, **variables)

        async def error_code(query, **variables):
            return (await site.client.execute(query, ann, **variables))["errors"][0]["extensions"]["code"]

        async def is_failing(expected):
            return (await execute("{ me { webhooks { failing } } }"))["me"]["webhooks"] == [
                {"failing": expected}
            ]

        await execute(SUBSCRIBE, id=LOCATION_ID)
        added = (await execute(ADD_WEBHOOK, url=receiver.url("/hook")))["addWebhook"]
        device = await execute(ADD_DEVICE, url=receiver.url("/phone"))
        assert await execute(ADD_DEVICE, url=receiver.url("/phone")) == device
        receiver.statuses["/hook"] = [503] * 100
        await raise_alerts(site.connections, location=LOCATION_ID)
        await eventually(lambda: is_failing(True))
        receiver.statuses["/hook"].clear()
        await eventually(lambda: is_failing(False))

        hook, (push, *_) = (
            receiver.requests["/hook"][0],
            await eventually(lambda: receiver.requests["/phone"]),
        )
        message = Webhook(added["secret"]).verify(hook.body, dict(hook.headers))
        alert = message["data"]["alert"]
        fields = "id episodeId kind severity headline description source startsAt updatedAt endsAt endReason"
        stored = (await execute(f'{{ alert(id: "{alert["id"]}") {{ {fields} location {{ id name }} }} }}'))[
            "alert"
        ]
        assert stored.items() <= alert.items()
        assert (message["type"], message["data"]["change"]) == ("alert.raised", "RAISED")
        assert browser.decrypt(push.body) == hook.body
        key = (await site.client.query("{ pushPublicKey }"))["pushPublicKey"]
        assert browser.verified_claims(push.headers["Authorization"], key)

        assert await error_code(ADD_WEBHOOK, url="http://127.0.0.2/") == "BAD_USER_INPUT"
        assert await error_code(REMOVE, id=device["addDevice"]) == "NOT_FOUND"
        assert await execute(REMOVE, id=added["webhook"]["id"]) == {"removeWebhook": added["webhook"]["id"]}
        for _ in range(10):
            await execute(ADD_WEBHOOK, url=receiver.url("/more"))
        assert await error_code(ADD_WEBHOOK, url=receiver.url("/more")) == "LIMIT_EXCEEDED"
