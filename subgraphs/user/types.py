"""The user subgraph's GraphQL types: User, with its profile and saved locations."""

from typing import Self

import strawberry

from stores.users import profiles
from subgraphs.shared.access import caller_identity, require_owner, signed_in
from subgraphs.shared.nodes import Node, node_id, node_key
from subgraphs.shared.schema import assumed_size
from subgraphs.shared.weather import Units
from subgraphs.user.loaders import Loaders

Info = strawberry.Info[Loaders, None]


@strawberry.federation.type(keys=["id"])
class Location:
    id: strawberry.ID


@strawberry.federation.type(
    keys=["id"],
    description="A user's account. Anyone can read its opaque `id`, its `name` and its `avatarUrl`. "
    "The other profile fields are visible only to that user and to operators (administrators).",
)
class User(Node):
    name: str | None
    avatar_url: str | None
    stored: strawberry.Private[profiles.User]
    """The user's database record. Its `key` is the user's id without the `user:` prefix."""

    @classmethod
    def from_record(cls, user: profiles.User) -> Self:
        return cls(id=node_id("user", user.key), name=user.name, avatar_url=user.avatar_url, stored=user)

    @classmethod
    async def resolve_reference(cls, info: Info, id: strawberry.ID) -> Self | None:
        key, identity = node_key("user", id), caller_identity(info)
        if identity and identity.id == node_id("user", key):
            # The caller's own profile is created if it does not exist yet.
            user = await info.context.own_profile.load(identity)
        else:
            user = await info.context.by_key.load(key)
        return cls.from_record(user) if user else None

    @strawberry.field(directives=[signed_in()])
    def email(self, info: Info) -> str | None:
        require_owner(info, self.id)
        return self.stored.email

    @strawberry.field(description="The user's preferred units.", directives=[signed_in()])
    def units(self, info: Info) -> Units | None:
        require_owner(info, self.id)
        return Units(self.stored.units) if self.stored.units else None

    @strawberry.field(
        description="The user's saved locations, in the order in which they were saved.",
        directives=[signed_in(), assumed_size(10)],
    )
    async def locations(self, info: Info) -> list[Location] | None:
        require_owner(info, self.id)
        return [Location(id=strawberry.ID(id)) for id in await info.context.saved.load(self.stored.key) or ()]
