"""The feed subgraph's root fields. A key is a post's or user's id without its type prefix."""

import strawberry

from core.errors import BadInputError
from core.events.posts import checked_hashtag
from stores.feed import post_keys, posts
from subgraphs.feed.arguments import checked_idempotency_key, checked_page_start
from subgraphs.feed.types import PAGE_SIZE_DIRECTIVE, Info, Post, PostConnection, User
from subgraphs.shared.access import require_user, signed_in
from subgraphs.shared.arguments import MAX_ID_LENGTH, checked_text
from subgraphs.shared.nodes import node_id, node_key
from subgraphs.shared.schema import subgraph_schema


@strawberry.type
class Query:
    @strawberry.field(
        description="Posts by the caller and by the users they follow. Only the newest 500 are available.",
        directives=[signed_in(), PAGE_SIZE_DIRECTIVE],
    )
    async def feed(
        self, info: Info, first: int = 20, after: str | None = strawberry.UNSET
    ) -> PostConnection | None:
        # One extra post is read, to learn whether there is a next page.
        page = await info.context.feed(require_user(info).key, first + 1, checked_page_start(first, after))
        return PostConnection.from_page(page, first, after)

    @strawberry.field(
        description="Everyone's posts, or those with the hashtag `tag`, whose case and `#` are ignored.",
        directives=[PAGE_SIZE_DIRECTIVE],
    )
    async def posts(
        self,
        info: Info,
        tag: str | None = strawberry.UNSET,
        first: int = 20,
        after: str | None = strawberry.UNSET,
    ) -> PostConnection | None:
        before_id, read = checked_page_start(first, after), info.context.database.read
        if isinstance(tag, str):
            page = await read(posts.by_hashtag, checked_hashtag(tag), first + 1, before_id)
        else:
            page = await read(posts.latest, first + 1, before_id)
        return PostConnection.from_page(page, first, after)

    @strawberry.field
    async def post(self, info: Info, id: strawberry.ID) -> Post | None:
        return await Post.resolve_reference(info, id)

    @strawberry.field(
        description="The post that the caller created with this key. Null if there is none, or if it has "
        "been deleted.",
        directives=[signed_in()],
    )
    async def post_by_key(self, info: Info, idempotency_key: str) -> Post | None:
        user, key = require_user(info).key, checked_idempotency_key(idempotency_key)
        used = await info.context.database.read(post_keys.find, user, key)
        return await Post.resolve_reference(info, strawberry.ID(str(used.post))) if used else None


@strawberry.type
class Mutation:
    @strawberry.field(
        description="Creates a post of 1 to 500 characters. To share another post, give its id as `sharing`; "
        "`text` may then be empty. A request that repeats the `idempotencyKey` and the content of an earlier "
        "one by the same user returns that post, and creates no other.",
        directives=[signed_in()],
    )
    async def create_post(
        self,
        info: Info,
        text: str,
        location_id: strawberry.ID | None = strawberry.UNSET,
        sharing: strawberry.ID | None = strawberry.UNSET,
        idempotency_key: str | None = strawberry.UNSET,
    ) -> Post:
        location = checked_text("locationId", location_id, MAX_ID_LENGTH) if location_id else None
        shared = node_key("post", sharing) if sharing else None
        key = checked_idempotency_key(idempotency_key) if isinstance(idempotency_key, str) else None
        return Post.from_record(
            await info.context.write(
                require_user(info), lambda writer: writer.create(text, location, shared, key)
            )
        )

    @strawberry.field(
        description="Replaces a post's text. Only its author may do this.", directives=[signed_in()]
    )
    async def edit_post(self, info: Info, id: strawberry.ID, text: str) -> Post:
        key = node_key("post", id)
        return Post.from_record(
            await info.context.write(require_user(info), lambda writer: writer.edit(key, text))
        )

    @strawberry.field(
        description="Deletes a post and returns its id. Only its author or an operator may do this.",
        directives=[signed_in()],
    )
    async def delete_post(self, info: Info, id: strawberry.ID) -> strawberry.ID:
        key = node_key("post", id)
        await info.context.write(require_user(info), lambda writer: writer.delete(key))
        return node_id("post", key)

    @strawberry.field(
        description="Likes a post, or removes the like with `like: false`.", directives=[signed_in()]
    )
    async def like_post(self, info: Info, id: strawberry.ID, like: bool = True) -> Post:
        key = node_key("post", id)
        return Post.from_record(
            await info.context.write(require_user(info), lambda writer: writer.like(key, like))
        )

    @strawberry.field(
        description="Follows a user, or unfollows with `follow: false`. Returns that user.",
        directives=[signed_in()],
    )
    async def follow(self, info: Info, user_id: strawberry.ID, follow: bool = True) -> User:
        identity, author = require_user(info), node_key("user", user_id)
        if follow and author == identity.key:
            raise BadInputError("you cannot follow yourself; your own posts are in your feed already")
        await info.context.write(identity, lambda writer: writer.follow(author, follow))
        return User(id=node_id("user", author))


schema = subgraph_schema(Query, Mutation)
