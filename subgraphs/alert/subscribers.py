"""A user's alert subscriptions."""

from collections.abc import Callable

import strawberry
from sqlalchemy import Connection

from core import clock
from core.errors import BadInputError
from core.weather.alerts import AlertKind, Severity
from stores import users
from stores.alerts import subscriptions
from subgraphs.alert.endpoints import EndpointMutations, HasWebhooks
from subgraphs.alert.types import WEATHER_KINDS, Info, Location
from subgraphs.shared.access import require_owner, signed_in, user_of
from subgraphs.shared.nodes import MAX_ID, checked_text, node_key
from subgraphs.shared.places import all_known
from subgraphs.shared.refusals import limit_exceeded
from subgraphs.shared.sizes import about


@strawberry.type
class AlertSubscription:
    location: Location | None
    min_severity: Severity
    kinds: list[AlertKind]


@strawberry.federation.type(keys=["id"])
class User(HasWebhooks):
    id: strawberry.ID

    @strawberry.field(directives=[signed_in(), about(10)])
    async def alert_subscriptions(self, info: Info) -> list[AlertSubscription] | None:
        require_owner(info, self.id)
        return [
            AlertSubscription(
                location=Location(id=strawberry.ID(subscription.location)),
                min_severity=subscription.min_severity,
                kinds=[kind for kind in AlertKind if kind in subscription.kinds],
            )
            for subscription in await info.context.subscribed.load(node_key("user", self.id)) or ()
        ]


@strawberry.type
class Mutation(EndpointMutations):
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


async def _change_subscription(
    info: Info, location_id: str, change: Callable[[Connection, str, str], None]
) -> User:
    identity, connections = user_of(info), info.context.connections
    checked_text("locationId", location_id, MAX_ID)

    def write(connection: Connection) -> None:
        users.ensure(connection, identity, clock.now())
        (location,) = all_known(connection, [location_id])
        change(connection, identity.key, location.id)
        users.announce(connection, connections.log, identity.key)

    await connections.database.write(write)
    return User(id=strawberry.ID(identity.id))
