"""Expected access to the fields and routes of webhooks and push devices. `../table.py` explains
the columns.
"""

from stores.deliveries import queue
from tests.workers.deliveries.browser import AUTH, P256DH

PARENT_FIELDS = {"Webhook": "User.webhooks", "Device": "User.devices", "NewWebhook": "Mutation.addWebhook"}

WEBHOOK = 'url: "http://127.0.0.1:9/hook"'
DEVICE = f'endpoint: "http://127.0.0.1:9/push", p256dh: "{P256DH}", auth: "{AUTH}"'

FIELDS = f"""
Query.pushPublicKey     anyone
Mutation.addWebhook     users  {WEBHOOK}
Mutation.removeWebhook  owner  id: $webhook
Mutation.addDevice      users  {DEVICE}
Mutation.removeDevice   owner  id: $device
User.webhooks           owner
User.devices            owner
Webhook.id              owner
Webhook.url             owner
Webhook.failing         owner
Device.id               owner
Device.endpoint         owner
Device.failing          owner
NewWebhook.webhook      users
NewWebhook.secret       users
"""

ADD = f"mutation {{ addWebhook({WEBHOOK}) {{ webhook {{ id }} }} addDevice({DEVICE}) }}"


async def prepare(world):
    connections = world.site.connections
    # The running delivery worker keeps the settings that it started with, so it never connects to these URLs.
    connections.settings = connections.settings.model_copy(
        update={"delivery_allowed_networks": ["127.0.0.1"]}
    )
    for user in ("owner", "other", "operator"):
        await connections.database.write(queue.forget_user, user)
    added = await world.query("owner", ADD)
    world.ids |= {"webhook": added["addWebhook"]["webhook"]["id"], "device": added["addDevice"]}
