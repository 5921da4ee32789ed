"""The user subgraph's root fields.

An identity's `id` is `user:KEY`, and its `key` is the part after the prefix, by which users are stored.
`info.context.write` creates the caller's profile if it is missing, applies a change, and returns the user.
"""

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any

import strawberry
from sqlalchemy import Connection

from core import clock
from stores.stations.registration import UnknownIdError, require_location
from stores.users import profiles, saved_locations
from subgraphs.shared.access import caller_identity, require_user, signed_in
from subgraphs.shared.errors import limit_exceeded, not_found
from subgraphs.shared.schema import subgraph_schema
from subgraphs.shared.weather import Units
from subgraphs.user.types import Info, User


@strawberry.type
class Query:
    @strawberry.field(
        description="The signed-in user. Their profile is created if there is none. With `create: false`, "
        "the result is null instead, so that an app which is still open does not recreate a deleted account.",
        directives=[signed_in()],
    )
    async def me(self, info: Info, create: bool = True) -> User | None:
        identity = require_user(info)
        if create:
            return await User.resolve_reference(info, strawberry.ID(identity.id))
        profile = await info.context.by_key.load(identity.key)
        return User.from_record(profile) if profile else None

    @strawberry.field(
        description="Whether the caller is an operator: an administrator, whose token has the `admin` scope."
    )
    def is_operator(self, info: Info) -> bool | None:
        identity = caller_identity(info)
        return identity is not None and identity.is_operator

    @strawberry.field
    async def user(self, info: Info, id: strawberry.ID) -> User | None:
        return await User.resolve_reference(info, id)


@strawberry.type
class Mutation:
    @strawberry.field(
        description="An omitted argument leaves its field unchanged, and null clears it.",
        directives=[signed_in()],
    )
    async def update_profile(
        self,
        info: Info,
        name: str | None = strawberry.UNSET,
        avatar_url: str | None = strawberry.UNSET,
        units: Units | None = strawberry.UNSET,
    ) -> User:
        identity = require_user(info)
        updates = {
            **_column_update("name", name, profiles.checked_name),
            **_column_update("avatar_url", avatar_url, profiles.checked_avatar_url),
            **_column_update("units", units, attrgetter("value")),
        }
        change = partial(profiles.update, key=identity.key, by_column=updates)
        return User.from_record(await info.context.write(identity, change))

    @strawberry.field(
        description="Adds a location to the caller's saved `locations`.", directives=[signed_in()]
    )
    async def save_location(self, info: Info, location_id: strawberry.ID) -> User:
        identity = require_user(info)

        def save(connection: Connection) -> None:
            if not saved_locations.save(
                connection, identity.key, _require_location_id(connection, location_id), clock.now()
            ):
                raise limit_exceeded(
                    f"You can save at most {saved_locations.MAX_SAVED} locations; remove one first."
                )

        return User.from_record(await info.context.write(identity, save))

    @strawberry.field(
        description="Removes a location from the caller's saved `locations`.", directives=[signed_in()]
    )
    async def remove_location(self, info: Info, location_id: strawberry.ID) -> User:
        identity = require_user(info)

        def remove(connection: Connection) -> None:
            saved_locations.remove(connection, identity.key, _require_location_id(connection, location_id))

        return User.from_record(await info.context.write(identity, remove))

    @strawberry.field(
        description="Deletes the caller's profile, saved locations, posts, likes, follows, alert "
        "subscriptions, webhooks and devices.",
        directives=[signed_in()],
    )
    async def delete_account(self, info: Info) -> bool:
        await info.context.delete_account(require_user(info).key)
        return True


def _column_update(column: str, value: object, validate: Callable[[Any], str]) -> dict[str, str | None]:
    """Returns the update for one column. An omitted argument leaves it unchanged, and null clears it."""
    return {} if value is strawberry.UNSET else {column: None if value is None else validate(value)}


def _require_location_id(connection: Connection, location_id: str) -> str:
    try:
        return require_location(connection, location_id).id
    except UnknownIdError as error:
        raise not_found(str(error)) from None


schema = subgraph_schema(Query, Mutation)
