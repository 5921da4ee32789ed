"""The feed subgraph's GraphQL types: Post, its connection, and the feed's fields of Location and User.

`work.spend` charges the request's CPU budget, in units of about one microsecond.
"""

from typing import Self

import strawberry

from core import work
from core.events.posts import extract_hashtags
from stores.feed import posts
from subgraphs.feed.arguments import checked_page_start, encode_cursor
from subgraphs.feed.loaders import Loaders
from subgraphs.shared.nodes import Node, PageInfo, node_id, node_key, page_info
from subgraphs.shared.schema import DateTime, sliced_by

Info = strawberry.Info[Loaders, None]

PAGE_SIZE_DIRECTIVE = sliced_by("first", "edges", "nodes")
POST_WORK = 12
"""The work units for building one post of a page."""


@strawberry.federation.type(keys=["id"], description="A short public weather report by a user.")
class Post(Node):
    text: str
    author: "User | None"
    location: "Location | None"
    created_at: DateTime
    edited_at: DateTime | None
    stored: strawberry.Private[posts.Post]
    """The post's database record. Its `sharing` is the id of the post that it shares, if any."""

    @classmethod
    def from_record(cls, post: posts.Post) -> Self:
        return cls(
            id=node_id("post", str(post.id)),
            text=post.text,
            author=User(id=node_id("user", post.author)),
            location=None if post.location is None else Location(id=strawberry.ID(post.location)),
            created_at=DateTime(post.created_at),
            edited_at=None if post.edited_at is None else DateTime(post.edited_at),
            stored=post,
        )

    @classmethod
    async def resolve_reference(cls, info: Info, id: strawberry.ID) -> Self | None:
        post = await info.context.by_key.load(node_key("post", id))
        return cls.from_record(post) if post else None

    @strawberry.field(description="The hashtags in the text, in lower case and without `#`.")
    def tags(self) -> list[str]:
        work.spend(len(self.text) // 4)
        return extract_hashtags(self.text)

    @strawberry.field(
        description="The post that this one shares. Null if there is none, or if it has been deleted."
    )
    async def sharing(self, info: Info) -> "Post | None":
        shared = self.stored.sharing
        return None if shared is None else await Post.resolve_reference(info, strawberry.ID(str(shared)))

    @strawberry.field(
        description="Whether this post shares another. It stays true after that post is deleted."
    )
    def is_share(self) -> bool:
        return self.stored.sharing is not None

    @strawberry.field
    async def like_count(self, info: Info) -> int:
        status = await info.context.likes.load(self.stored.id)
        return status.likes if status else 0

    @strawberry.field(
        description="Whether the caller likes this post. False unless the caller is a signed-in user."
    )
    async def liked_by_me(self, info: Info) -> bool:
        status = await info.context.likes.load(self.stored.id)
        return status.liked_by_user if status else False


@strawberry.type
class PostEdge:
    cursor: str
    node: Post


@strawberry.type(description="A page of posts, newest first. A page has at most 100 posts.")
class PostConnection:
    edges: list[PostEdge]
    nodes: list[Post]
    page_info: PageInfo

    @classmethod
    def from_page(cls, page: list[posts.Post], first: int, after: str | None) -> Self:
        """`page` has one post more than `first` if there is a next page."""
        work.spend(POST_WORK * len(page))
        edges = [
            PostEdge(cursor=encode_cursor(post.id), node=Post.from_record(post)) for post in page[:first]
        ]
        return cls(
            edges=edges,
            nodes=[edge.node for edge in edges],
            page_info=page_info([edge.cursor for edge in edges], len(page) > first, after or None),
        )


@strawberry.federation.type(keys=["id"])
class Location:
    id: strawberry.ID

    @strawberry.field(directives=[PAGE_SIZE_DIRECTIVE])
    async def posts(
        self, info: Info, first: int = 20, after: str | None = strawberry.UNSET
    ) -> PostConnection | None:
        before_id = checked_page_start(first, after)
        page = await info.context.database.read(posts.by_location, self.id, first + 1, before_id)
        return PostConnection.from_page(page, first, after)


@strawberry.federation.type(keys=["id"])
class User:
    id: strawberry.ID

    @strawberry.field(
        description="This user's posts. Anyone can read them.", directives=[PAGE_SIZE_DIRECTIVE]
    )
    async def posts(
        self, info: Info, first: int = 20, after: str | None = strawberry.UNSET
    ) -> PostConnection | None:
        key, before_id = node_key("user", self.id), checked_page_start(first, after)
        page = await info.context.database.read(posts.by_author, key, first + 1, before_id)
        return PostConnection.from_page(page, first, after)

    @strawberry.field(description="The number of followers. Anyone can read it.")
    async def follower_count(self, info: Info) -> int | None:
        return await info.context.follower_count.load(node_key("user", self.id)) or 0

    @strawberry.field(
        description="Whether the caller follows this user. False unless the caller is a signed-in user."
    )
    async def followed_by_me(self, info: Info) -> bool | None:
        user_key = info.context.user_key
        return bool(user_key and await info.context.follows.load((user_key, node_key("user", self.id))))
