"""A user's notification settings, with their GraphQL types and mutations.

Alert subscriptions say which locations' alerts the user wants. An `Endpoint` (a webhook or a Web Push device)
says where those alerts are delivered; in the GraphQL schema, `endpoint` is a device's push URL. A key is an
id without its type prefix.
"""

import secrets
from base64 import b64encode
from collections.abc import Callable
from typing import Self, cast

import strawberry
from sqlalchemy import Connection

from core import clock
from core.database.base import Database
from core.errors import BadInputError
from core.security import web_push
from core.security.destinations import parse_networks, validate_url
from core.weather.alerts import AlertKind, Severity
from stores.alerts import events, subscriptions
from stores.deliveries import endpoints, queue
from stores.deliveries.endpoints import Endpoint, EndpointKind, State
from stores.deliveries.push_key import get_push_key
from stores.users import profiles
from subgraphs.alert.channels import ChannelMutations, ChannelQueries, UserChannels
from subgraphs.alert.rules import UserRules
from subgraphs.alert.types import Info, Location
from subgraphs.alert.watched_areas import UserAreas
from subgraphs.shared.access import require_owner, require_user, signed_in
from subgraphs.shared.alerts import WEATHER_KINDS
from subgraphs.shared.arguments import MAX_ID_LENGTH, checked_text
from subgraphs.shared.errors import limit_exceeded, not_found
from subgraphs.shared.lookups import require_locations
from subgraphs.shared.nodes import node_id, node_key
from subgraphs.shared.schema import assumed_size

MAX_WEBHOOKS = 10
MAX_DEVICES = 20


@strawberry.type(description="A URL that receives a user's alert events.")
class Webhook:
    id: strawberry.ID
    url: str
    failing: bool = strawberry.field(description="Whether the last delivery attempt failed.")
    disabled: bool = strawberry.field(
        description="Whether it responded with status 410, after which it gets no more events."
    )

    @classmethod
    def from_record(cls, endpoint: Endpoint) -> Self:
        return cls(
            id=node_id("webhook", endpoint.id),
            url=endpoint.url,
            failing=endpoint.failures > 0,
            disabled=endpoint.state == State.DISABLED,
        )


@strawberry.type
class NewWebhook:
    webhook: Webhook
    secret: str = strawberry.field(
        description="The secret for verifying webhook signatures. It is returned only once."
    )


@strawberry.type(description="A browser or phone that receives a user's alert events by Web Push.")
class Device:
    id: strawberry.ID
    endpoint: str
    failing: bool = strawberry.field(description="Whether the last delivery attempt failed.")

    @classmethod
    def from_record(cls, endpoint: Endpoint) -> Self:
        return cls(id=node_id("device", endpoint.id), endpoint=endpoint.url, failing=endpoint.failures > 0)


@strawberry.type(description="A user's saved request for one location's alerts.")
class AlertSubscription:
    location: Location | None
    min_severity: Severity
    kinds: list[AlertKind]


@strawberry.federation.type(keys=["id"])
class User(UserRules, UserAreas, UserChannels):
    id: strawberry.ID

    @strawberry.field(directives=[signed_in(), assumed_size(MAX_WEBHOOKS)])
    async def webhooks(self, info: Info) -> list[Webhook] | None:
        return [
            Webhook.from_record(endpoint)
            for endpoint in await _endpoints_of_user(info, self.id)
            if endpoint.kind == EndpointKind.WEBHOOK
        ]

    @strawberry.field(directives=[signed_in(), assumed_size(MAX_DEVICES)])
    async def devices(self, info: Info) -> list[Device] | None:
        return [
            Device.from_record(endpoint)
            for endpoint in await _endpoints_of_user(info, self.id)
            if endpoint.is_device
        ]

    @strawberry.field(directives=[signed_in(), assumed_size(10)])
    async def alert_subscriptions(self, info: Info) -> list[AlertSubscription] | None:
        require_owner(info, self.id)
        return [
            AlertSubscription(
                location=Location(id=strawberry.ID(subscription.location)),
                min_severity=subscription.min_severity,
                kinds=[kind for kind in AlertKind if kind in subscription.kinds],
            )
            for subscription in await info.context.user_subscriptions.load(node_key("user", self.id)) or ()
        ]


@strawberry.type
class EndpointQueries(ChannelQueries):
    """The fields that `Query` inherits for Web Push and channels."""

    @strawberry.field(description="The VAPID public key, which a browser needs as `applicationServerKey`.")
    async def push_public_key(self, info: Info) -> str | None:
        database = cast(Database, info.context.database)
        # This is the server's own private key, which is created on first use.
        pem = await get_push_key(database, web_push.new_sender_key)
        return web_push.public_key(web_push.load_sender_key(pem))


@strawberry.type
class NotificationMutations(ChannelMutations):
    @strawberry.field(
        description="Adds a URL that receives the caller's alert events. "
        "Requests are signed according to the Standard Webhooks specification.",
        directives=[signed_in()],
    )
    async def add_webhook(self, info: Info, url: str) -> NewWebhook:
        added = await _add_endpoint(info, url, secrets.token_bytes(32), push_key=None)
        return NewWebhook(
            webhook=Webhook.from_record(added), secret=f"whsec_{b64encode(added.secret).decode()}"
        )

    @strawberry.field(directives=[signed_in()])
    async def remove_webhook(self, info: Info, id: strawberry.ID) -> strawberry.ID:
        return await _remove_endpoint(info, EndpointKind.WEBHOOK, id)

    @strawberry.field(
        description="Adds a browser or phone that receives the caller's alert events by Web Push, "
        "and returns its id. The arguments come from the browser's `PushSubscription`.",
        directives=[signed_in()],
    )
    async def add_device(self, info: Info, endpoint: str, p256dh: str, auth: str) -> strawberry.ID:
        public_key, secret = web_push.device_keys(p256dh, auth)
        return node_id("device", (await _add_endpoint(info, endpoint, secret, public_key)).id)

    @strawberry.field(directives=[signed_in()])
    async def remove_device(self, info: Info, id: strawberry.ID) -> strawberry.ID:
        return await _remove_endpoint(info, EndpointKind.DEVICE, id)

    @strawberry.field(
        description="Subscribes the caller to a location's alerts. Subscribing again replaces "
        "`minSeverity` and `kinds`.",
        directives=[signed_in()],
    )
    async def subscribe_to_alerts(
        self,
        info: Info,
        location_id: strawberry.ID,
        min_severity: Severity = Severity.MINOR,
        kinds: list[AlertKind] = WEATHER_KINDS,
    ) -> User:
        def subscribe(connection: Connection, key: str, location: str) -> None:
            if not kinds:
                raise BadInputError("`kinds` is empty; name at least one, or unsubscribe")
            if not subscriptions.subscribe(connection, key, location, min_severity, set(kinds)):
                raise limit_exceeded(
                    f"You can subscribe to at most {subscriptions.MAX_SUBSCRIPTIONS} locations; "
                    "unsubscribe from one first."
                )

        return await _change_subscription(info, location_id, subscribe)

    @strawberry.field(directives=[signed_in()])
    async def unsubscribe_from_alerts(self, info: Info, location_id: strawberry.ID) -> User:
        return await _change_subscription(info, location_id, subscriptions.unsubscribe)


async def _endpoints_of_user(info: Info, user_id: str) -> list[Endpoint]:
    require_owner(info, user_id)
    key = node_key("user", user_id)
    by_user = await info.context.database.read(endpoints.endpoints_of_users, [key])
    return by_user.get(key, [])


async def _add_endpoint(info: Info, raw_url: str, secret: bytes, push_key: bytes | None) -> Endpoint:
    """Adds a device if `push_key`, its public key, is given, and otherwise a webhook."""
    identity, connections = require_user(info), info.context.connections
    argument, kind, limit = (
        ("endpoint", "devices", MAX_DEVICES) if push_key else ("url", "webhooks", MAX_WEBHOOKS)
    )
    settings = connections.settings
    allowed = parse_networks(settings.delivery_allowed_networks)
    url = validate_url(argument, raw_url, allowed, needs_tls=bool(push_key))
    contact = web_push.contact_address(settings.push_contact, settings.public_url)
    if push_key and web_push.lacks_contact(url, contact):
        raise BadInputError(web_push.MISSING_CONTACT)

    def add(connection: Connection) -> Endpoint:
        now = clock.now()
        profiles.ensure(connection, identity, now)
        # `events.head` is the newest alert event's position. The endpoint receives only later events.
        new = Endpoint(
            secrets.token_hex(12), identity.key, url, secret, push_key, now, events.head(connection)
        )
        if not (added := endpoints.add_endpoint(connection, new, limit)):
            message = f"You can have at most {limit} {kind}; remove one first."
            raise limit_exceeded(message)
        # Once the transaction commits, this evicts the cached responses about this user.
        profiles.stage_invalidation(connection, connections.log, identity.key)
        return added

    return await connections.database.write(add)


async def _remove_endpoint(info: Info, kind: EndpointKind, id: str) -> strawberry.ID:
    require_user(info)
    key, database = node_key(kind, id), info.context.connections.database
    endpoint = (await database.read(endpoints.endpoints_by_ids, [key])).get(key)
    if not endpoint or endpoint.kind != kind:
        raise not_found(f"There is no {kind} with this id; `me {{ {kind}s {{ id }} }}` lists yours.")
    require_owner(info, node_id("user", endpoint.user))
    await database.write(queue.remove_endpoints, [key])
    return node_id(kind, key)


async def _change_subscription(
    info: Info, location_id: str, change: Callable[[Connection, str, str], None]
) -> User:
    identity, connections = require_user(info), info.context.connections
    checked_text("locationId", location_id, MAX_ID_LENGTH)

    def write(connection: Connection) -> None:
        profiles.ensure(connection, identity, clock.now())
        (location,) = require_locations(connection, [location_id])
        change(connection, identity.key, location.id)
        profiles.stage_invalidation(connection, connections.log, identity.key)

    await connections.database.write(write)
    return User(id=strawberry.ID(identity.id))
