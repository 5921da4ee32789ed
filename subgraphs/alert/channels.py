"""A user's channels, with their GraphQL types and mutations.

A channel is an endpoint that people read: a chat service, a push service or an e-mail address.
"""

import asyncio
import secrets
from collections.abc import Mapping
from math import ceil
from typing import Self

import strawberry
from graphql import GraphQLError
from sqlalchemy import Connection

from core import clock
from core.channels import urls
from core.channels.email_links import CONFIRMATION_LIFETIME
from core.clock import DAY, HOUR, MINUTE, SECOND, Millis
from core.errors import BadInputError
from core.security.destinations import parse_networks, validate_url
from core.settings import Settings
from stores.alerts import events
from stores.deliveries import channels, endpoints, queue, quotas
from stores.deliveries.channels import DirectMessage, Purpose
from stores.deliveries.endpoints import Endpoint, EndpointKind, State
from stores.deliveries.quotas import Quota
from stores.users import profiles
from subgraphs.alert.types import Info
from subgraphs.shared.access import require_self, require_user, signed_in
from subgraphs.shared.errors import channel_timeout, limit_exceeded, not_found, unavailable
from subgraphs.shared.nodes import node_id, node_key
from subgraphs.shared.schema import assumed_size

MAX_CHANNELS = 10
TESTS = Quota("test messages an hour for a user", 20, HOUR)
CONFIRMATIONS_BY_USER = Quota("confirmation e-mails a day for a user", 10, DAY)
CONFIRMATIONS_TO_ADDRESS = Quota("confirmation e-mails a day to an address", 3, DAY)
MAX_TEST_WAIT = 10 * SECOND
TEST_POLL_SECONDS = 0.1


@strawberry.type(description="A chat service, push service or e-mail address that receives a user's alerts.")
class Channel:
    id: strawberry.ID
    label: str = strawberry.field(description="Describes the channel. It never shows the URL's secret.")
    service: str = strawberry.field(description="A `name` from `channelServices`.")
    failing: bool = strawberry.field(description="Whether the last delivery attempt failed.")
    confirmed: bool = strawberry.field(
        description="False for an e-mail address that has not been confirmed, or has unsubscribed."
    )
    disabled: bool = strawberry.field(
        description="Whether Barograph has stopped sending, because the service refused for good or kept "
        "failing. A successful `testChannel` enables the channel again."
    )
    last_error: str | None = strawberry.field(description="Why the last message did not arrive.")

    @classmethod
    def from_record(cls, endpoint: Endpoint) -> Self:
        parsed = urls.parse_channel(endpoint.url)
        return cls(
            id=node_id("channel", endpoint.id),
            label=parsed.label,
            service=parsed.service,
            failing=endpoint.failures > 0,
            confirmed=endpoint.state != State.UNCONFIRMED,
            disabled=endpoint.state == State.DISABLED,
            last_error=endpoint.last_error,
        )


@strawberry.type(description="A service that `addChannel` accepts.")
class ChannelService:
    name: str
    example: str = strawberry.field(description="The form of its URLs, with placeholders in capitals.")


@strawberry.type
class UserChannels:
    """The fields that `User` inherits for channels."""

    id: strawberry.ID

    @strawberry.field(directives=[signed_in(), assumed_size(MAX_CHANNELS)])
    async def channels(self, info: Info) -> list[Channel] | None:
        user = require_self(info, self.id).key
        by_user = await info.context.database.read(endpoints.endpoints_of_users, [user])
        return [Channel.from_record(endpoint) for endpoint in by_user.get(user, []) if endpoint.channel]


@strawberry.type
class ChannelQueries:
    @strawberry.field(
        description="Lists the services for `addChannel`. It has e-mail only if the server can send it.",
        directives=[assumed_size(len(urls.SERVICES) + 1)],
    )
    def channel_services(self, info: Info) -> list[ChannelService] | None:
        examples = {service.name: service.example for service in urls.SERVICES}
        if not _missing_mail_settings(info.context.connections.settings):
            examples[urls.EMAIL] = "mailto:ADDRESS"
        return [ChannelService(name=name, example=example) for name, example in examples.items()]


@strawberry.type
class ChannelMutations:
    @strawberry.field(
        description="Adds a channel that receives the caller's alerts. `url` is an Apprise URL, such as "
        "ntfys://… or tgram://…, or mailto:ADDRESS. An address first gets a confirmation link. "
        "Adding a channel again returns the same one, and sends another link if it is not confirmed.",
        directives=[signed_in()],
    )
    async def add_channel(self, info: Info, url: str) -> Channel:
        identity, connections = require_user(info), info.context.connections
        parsed = _checked_channel(url, connections.settings)

        def add(connection: Connection) -> Endpoint:
            now = clock.now()
            profiles.ensure(connection, identity, now)
            channel = _find_or_add(connection, identity.key, url.strip(), parsed, now)
            if channel.state == State.DISABLED:
                channel = channels.reset(connection, channel, State.ACTIVE)
            elif channel.state == State.UNCONFIRMED:
                mailbox = _mailbox(parsed.label)
                _count(connection, {CONFIRMATIONS_BY_USER: identity.key, CONFIRMATIONS_TO_ADDRESS: mailbox})
                channel = channels.reset(connection, channel, State.UNCONFIRMED)
                message = DirectMessage(Purpose.CONFIRMATION, now + CONFIRMATION_LIFETIME)
                channels.send_now(connection, connections.log, channel, message, now)
            profiles.stage_invalidation(connection, connections.log, identity.key)
            return channel

        return Channel.from_record(await connections.database.write(add))

    @strawberry.field(
        description="Sends a test message, and returns whether the service accepted it. If not, the "
        "channel's `lastError` says why.",
        directives=[signed_in()],
    )
    async def test_channel(self, info: Info, id: strawberry.ID) -> bool:
        user, connections = require_user(info).key, info.context.connections

        def send(connection: Connection) -> tuple[Endpoint, int]:
            channel, now = _lock_channel(connection, user, id), clock.now()
            if channel.state == State.UNCONFIRMED:
                raise BadInputError(
                    "this address is not confirmed; open the link in the confirmation e-mail, "
                    "or add the address again to get another"
                )
            _count(connection, {TESTS: user})
            message = DirectMessage(Purpose.TEST, expires_at=now)
            return channel, channels.send_now(connection, connections.log, channel, message, now)

        before, position = await connections.database.write(send)
        # Several tests in one request share the deadline, because it counts from the request's start.
        deadline = info.context.now + MAX_TEST_WAIT
        while clock.now() < deadline:
            await asyncio.sleep(TEST_POLL_SECONDS)
            if (result := await connections.database.read(_test_result, before, position)) is not None:
                return result
        raise await connections.database.read(_no_result_error, before.id)

    @strawberry.field(description="Removes a channel with its unsent messages.", directives=[signed_in()])
    async def remove_channel(self, info: Info, id: strawberry.ID) -> strawberry.ID:
        user = require_user(info).key

        def remove(connection: Connection) -> strawberry.ID:
            channel = _lock_channel(connection, user, id)
            queue.remove_endpoints(connection, [channel.id])
            return node_id("channel", channel.id)

        return await info.context.connections.database.write(remove)


def _checked_channel(url: str, settings: Settings) -> urls.Channel:
    parsed = urls.parse_channel(url)
    if parsed.server:
        validate_url("url", parsed.server, parse_networks(settings.delivery_allowed_networks))
    if parsed.service == urls.EMAIL and (missing := _missing_mail_settings(settings)):
        raise BadInputError(f"this server cannot send e-mail until an operator sets {' and '.join(missing)}")
    return parsed


def _missing_mail_settings(settings: Settings) -> list[str]:
    """E-mail needs the public URL for the links that confirm an address and unsubscribe it."""
    return [f"BAROGRAPH_{name.upper()}" for name in ("smtp_url", "public_url") if not getattr(settings, name)]


def _find_or_add(connection: Connection, user: str, url: str, parsed: urls.Channel, now: Millis) -> Endpoint:
    """Returns the user's channel for this destination, locked. With two, they would get every alert twice."""
    for endpoint in endpoints.lock_of_user(connection, user):
        if endpoint.channel and _destination(urls.parse_channel(endpoint.url)) == _destination(parsed):
            return endpoint
    new = Endpoint(
        secrets.token_hex(12),
        user,
        url,
        secrets.token_bytes(32),
        push_key=None,
        added_at=now,
        since_position=events.head(connection),
        channel=parsed.service,
        state=State.UNCONFIRMED if parsed.service == urls.EMAIL else State.ACTIVE,
    )
    if not endpoints.add_endpoint(connection, new, MAX_CHANNELS):
        raise limit_exceeded(f"You can have at most {MAX_CHANNELS} channels; remove one first.")
    return new


def _destination(channel: urls.Channel) -> object:
    return channel.label.lower() if channel.service == urls.EMAIL else channel.options


def _mailbox(address: str) -> str:
    """Removes the parts of an address that many providers ignore, so that its variants share a quota."""
    local_part, _, domain = address.lower().rpartition("@")
    return f"{local_part.partition('+')[0].replace('.', '')}@{domain}"


def _count(connection: Connection, subjects: Mapping[Quota, str]) -> None:
    now = clock.now()
    if exhausted := quotas.take(connection, subjects, now):
        quota, minutes = exhausted.quota, ceil((exhausted.until - now) / MINUTE)
        raise limit_exceeded(f"The limit is {quota.limit} {quota.name}. Try again in {minutes:,} min.")


def _lock_channel(connection: Connection, user: str, id: str) -> Endpoint:
    key = node_key("channel", id)
    for endpoint in endpoints.lock_of_user(connection, user):
        if endpoint.id == key and endpoint.kind == EndpointKind.CHANNEL:
            return endpoint
    raise not_found("There is no channel with this id; `me { channels { id } }` lists yours.")


def _test_result(connection: Connection, before: Endpoint, position: int) -> bool | None:
    """Returns whether the test message arrived, or None if that is not known yet."""
    # The queue is read first. An attempt that ends between the two reads is then seen at the next poll.
    is_queued = queue.is_queued(connection, before.id, position)
    channel = endpoints.endpoints_by_ids(connection, [before.id]).get(before.id)
    if channel is None:
        return False
    if is_queued:
        # The test waits behind an older message for as long as that one fails.
        return False if channel.failures > before.failures else None
    return channel.last_error is None


def _no_result_error(connection: Connection, id: str) -> GraphQLError:
    """Tells a slow service from a missing worker, because only that is a failure of this server."""
    channel = endpoints.endpoints_by_ids(connection, [id]).get(id)
    # While a worker is sending, `due_at` is the end of its claim, which is in the future.
    if channel and channel.due_at is not None and channel.due_at <= clock.now():
        return unavailable("The test message is queued, but the `deliveries` worker has not sent it yet.")
    message = "The service has not answered yet. If the test fails, the channel's last error will say why."
    return channel_timeout(message)
