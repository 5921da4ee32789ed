"""Expected access to the fields and routes of webhooks, push devices and channels. `../table.py` explains the
columns.
"""

from stores.deliveries import queue
from tests.workers.deliveries.browser import AUTH, P256DH

PARENT_FIELDS = {
    "Webhook": "User.webhooks",
    "Device": "User.devices",
    "NewWebhook": "Mutation.addWebhook",
    "Channel": "User.channels",
    "ChannelService": "Query.channelServices",
}

WEBHOOK = 'url: "http://127.0.0.1:9/hook"'
CHANNEL = 'url: "ntfy://127.0.0.1:9/topic"'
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
Webhook.disabled        owner
Device.id               owner
Device.endpoint         owner
Device.failing          owner
NewWebhook.webhook      users
NewWebhook.secret       users
Query.channelServices   anyone
Mutation.addChannel     users         {CHANNEL}
Mutation.testChannel    owner-unseen  id: $channel
Mutation.removeChannel  owner-unseen  id: $channel
User.channels           owner-alone
Channel.id              owner-alone
Channel.label           owner-alone
Channel.service         owner-alone
Channel.failing         owner-alone
Channel.confirmed       owner-alone
Channel.disabled        owner-alone
Channel.lastError       owner-alone
ChannelService.name     anyone
ChannelService.example  anyone
"""

# The token in an e-mail's link is the only credential that these routes accept.
ROUTES = """
GET   /v1/email/confirm?token=guess      404 404 404 404 404
POST  /v1/email/confirm?token=guess      404 404 404 404 404
GET   /v1/email/unsubscribe?token=guess  404 404 404 404 404
POST  /v1/email/unsubscribe?token=guess  404 404 404 404 404
"""

ADD = f"""mutation {{
  addWebhook({WEBHOOK}) {{ webhook {{ id }} }} addDevice({DEVICE}) addChannel({CHANNEL}) {{ id }} }}"""


async def prepare(world):
    connections = world.site.connections
    # The running delivery worker keeps the settings that it started with, so it never connects to these URLs.
    connections.settings = connections.settings.model_copy(
        update={"delivery_allowed_networks": ["127.0.0.1"]}
    )
    for user in ("owner", "other", "operator"):
        await connections.database.write(queue.forget_user, user)
    added = await world.query("owner", ADD)
    world.ids |= {
        "webhook": added["addWebhook"]["webhook"]["id"],
        "device": added["addDevice"],
        "channel": added["addChannel"]["id"],
    }
