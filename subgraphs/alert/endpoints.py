"""Webhooks and devices. Query, Mutation and User inherit EndpointQueries, EndpointMutations, HasWebhooks."""

import secrets
from base64 import b64encode
from typing import Any, Self

import strawberry
from sqlalchemy import Connection

from core import clock, web_push
from core.connections import Connections
from core.destinations import checked_url, parse_networks
from stores import endpoints, users
from stores.alerts import events
from stores.endpoints import Endpoint, sender_key
from subgraphs.shared.access import require_owner, signed_in, user_of
from subgraphs.shared.nodes import node_id, node_key
from subgraphs.shared.refusals import limit_exceeded, not_found
from subgraphs.shared.sizes import about

MAX_WEBHOOKS = 10
MAX_DEVICES = 20

_AnyInfo = strawberry.Info[Any, None]


@strawberry.type
class Webhook:
    id: strawberry.ID
    url: str
    failing: bool = strawberry.field(description="Whether the last delivery attempt failed.")

    @classmethod
    def of(cls, endpoint: Endpoint) -> Self:
        return cls(id=node_id("webhook", endpoint.id), url=endpoint.url, failing=endpoint.failures > 0)


@strawberry.type
class NewWebhook:
    webhook: Webhook
    secret: str = strawberry.field(
        description="The secret for verifying webhook signatures. It is returned only once."
    )


@strawberry.type
class Device:
    id: strawberry.ID
    endpoint: str
    failing: bool = strawberry.field(description="Whether the last delivery attempt failed.")

    @classmethod
    def of(cls, endpoint: Endpoint) -> Self:
        return cls(id=node_id("device", endpoint.id), endpoint=endpoint.url, failing=endpoint.failures > 0)


@strawberry.type
class HasWebhooks:
    """The fields that `User` inherits for its webhooks and devices."""

    id: strawberry.ID

    @strawberry.field(directives=[signed_in(), about(MAX_WEBHOOKS)])
    async def webhooks(self, info: _AnyInfo) -> list[Webhook] | None:
        return [
            Webhook.of(endpoint)
            for endpoint in await _endpoints_of_user(info, self.id)
            if not endpoint.is_device
        ]

    @strawberry.field(directives=[signed_in(), about(MAX_DEVICES)])
    async def devices(self, info: _AnyInfo) -> list[Device] | None:
        return [
            Device.of(endpoint) for endpoint in await _endpoints_of_user(info, self.id) if endpoint.is_device
        ]


@strawberry.type
class EndpointQueries:
    """The fields that `Query` inherits for Web Push."""

    @strawberry.field(description="The VAPID public key, which a browser needs as `applicationServerKey`.")
    async def push_public_key(self, info: _AnyInfo) -> str | None:
        pem = await sender_key.get(info.context.database, web_push.new_sender_key)
        return web_push.public_key(web_push.load_sender_key(pem))


@strawberry.type
class EndpointMutations:
    """The fields that `Mutation` inherits for webhooks and devices."""

    @strawberry.field(
        description="Adds a URL that receives the caller's alert events. "
        "Requests are signed according to the Standard Webhooks specification.",
        directives=[signed_in()],
    )
    async def add_webhook(self, info: _AnyInfo, url: str) -> NewWebhook:
        added = await _add_endpoint(info, url, secrets.token_bytes(32), push_key=None)
        return NewWebhook(webhook=Webhook.of(added), secret=f"whsec_{b64encode(added.secret).decode()}")

    @strawberry.field(directives=[signed_in()])
    async def remove_webhook(self, info: _AnyInfo, id: strawberry.ID) -> strawberry.ID:
        return await _remove_endpoint(info, "webhook", id)

    @strawberry.field(
        description="Adds a browser or phone that receives the caller's alert events by Web Push.",
        directives=[signed_in()],
    )
    async def add_device(self, info: _AnyInfo, endpoint: str, p256dh: str, auth: str) -> strawberry.ID:
        public_key, secret = web_push.device_keys(p256dh, auth)
        return node_id("device", (await _add_endpoint(info, endpoint, secret, public_key)).id)

    @strawberry.field(directives=[signed_in()])
    async def remove_device(self, info: _AnyInfo, id: strawberry.ID) -> strawberry.ID:
        return await _remove_endpoint(info, "device", id)


def _connections(info: _AnyInfo) -> Connections:
    connections: Connections = info.context.connections
    return connections


async def _endpoints_of_user(info: _AnyInfo, user_id: str) -> list[Endpoint]:
    require_owner(info, user_id)
    key = node_key("user", user_id)
    by_user: dict[str, list[Endpoint]] = await info.context.database.read(endpoints.of_users, [key])
    return by_user.get(key, [])


async def _add_endpoint(info: _AnyInfo, raw_url: str, secret: bytes, push_key: bytes | None) -> Endpoint:
    identity, connections = user_of(info), _connections(info)
    argument, kind, limit = (
        ("endpoint", "devices", MAX_DEVICES) if push_key else ("url", "webhooks", MAX_WEBHOOKS)
    )
    allowed = parse_networks(connections.settings.delivery_allowed_networks)
    url = checked_url(argument, raw_url, allowed, needs_tls=bool(push_key))

    def add(connection: Connection) -> Endpoint:
        now = clock.now()
        users.ensure(connection, identity, now)
        new = Endpoint(
            secrets.token_hex(12), identity.key, url, secret, push_key, now, events.head(connection)
        )
        if not (added := endpoints.add(connection, new, limit)):
            message = f"You can have at most {limit} {kind}; remove one first."
            raise limit_exceeded(message)
        users.announce(connection, connections.log, identity.key)
        return added

    return await connections.database.write(add)


async def _remove_endpoint(info: _AnyInfo, kind: str, id: str) -> strawberry.ID:
    user_of(info)
    key, database = node_key(kind, id), _connections(info).database
    endpoint = (await database.read(endpoints.by_ids, [key])).get(key)
    if not endpoint or endpoint.is_device != (kind == "device"):
        raise not_found(f"There is no {kind} with this id; `me {{ {kind}s {{ id }} }}` lists yours.")
    require_owner(info, node_id("user", endpoint.user))
    await database.write(endpoints.remove, [key])
    return node_id(kind, key)
