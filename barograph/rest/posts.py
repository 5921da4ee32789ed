"""The REST routes for users' posts, likes and the caller's feed.

A post may share (repost) another post. Each route runs one fixed GraphQL operation through its `graph`
parameter. An operator is an administrator.
"""

from datetime import datetime
from typing import Annotated

from fastapi import Header, Path, Query, Response
from pydantic import ConfigDict, Field

from barograph.rest.graph_client import Graph
from barograph.rest.models import PageInfo, RestModel, selection_set
from barograph.rest.routing import as_json, graph_router
from barograph.rest.users import NamedLocation


class Author(RestModel):
    id: str
    name: str | None
    avatar_url: str | None


# A post without its `sharing` field. A shared post is returned in this form, so that nesting stops there.
class SharedPost(RestModel):
    id: str
    text: str
    tags: list[str]
    is_share: bool = Field(description="Whether it shares another post, even one that has been deleted.")
    like_count: int
    liked_by_me: bool
    created_at: datetime
    edited_at: datetime | None
    author: Author | None = None
    location: NamedLocation | None = None
    unavailable: list[str] = Field([], description="The fields that are null only because of an outage.")


class Post(SharedPost):
    sharing: SharedPost | None = Field(
        None, description="The post that this one shares. Null if it shares none, or if that was deleted."
    )


class FeedPage(RestModel):
    nodes: list[Post]
    page_info: PageInfo


class PostText(RestModel):
    # This model is built eagerly, because Pydantic warns when a required body's model is built late.
    model_config = ConfigDict(extra="forbid", defer_build=False)

    text: str = Field(
        description="1 to 500 characters. It may be empty when sharing a post.", examples=["#Hail here"]
    )


class NewPost(PostText):
    # Clients often send a GeoNames id as a JSON number.
    model_config = ConfigDict(coerce_numbers_to_str=True)

    location_id: str | None = Field(None, examples=["EGLL"])
    sharing: str | None = Field(None, description="The id of a post to share.")


# The body of a request to like a post or to remove a like.
class Liking(RestModel):
    model_config = ConfigDict(extra="forbid")

    like: bool = Field(True, strict=True, description="False removes the like.")


_SHARED_POST_FIELDS = (
    f"{selection_set(SharedPost)} author {{ {selection_set(Author)} }} "
    f"location {{ {selection_set(NamedLocation)} }}"
)
POST_FIELDS = f"{_SHARED_POST_FIELDS} sharing {{ {_SHARED_POST_FIELDS} }}"
CREATE_MUTATION = f"""mutation RestCreatePost($text: String!, $locationId: ID, $sharing: ID, $key: String) {{
    createPost(text: $text, locationId: $locationId, sharing: $sharing, idempotencyKey: $key) {{
        {POST_FIELDS}
    }}
}}"""
EDIT_MUTATION = f"""mutation RestEditPost($id: ID!, $text: String!) {{
    editPost(id: $id, text: $text) {{ {POST_FIELDS} }}
}}"""
DELETE_MUTATION = "mutation RestDeletePost($id: ID!) { deletePost(id: $id) }"
LIKE_MUTATION = f"""mutation RestLikePost($id: ID!, $like: Boolean!) {{
    likePost(id: $id, like: $like) {{ {POST_FIELDS} }}
}}"""
FEED_QUERY = f"""query RestFeed($first: Int!, $after: String) {{
    feed(first: $first, after: $after) {{
        nodes {{ {POST_FIELDS} }}
        pageInfo {{ {selection_set(PageInfo)} }}
    }}
}}"""

PostId = Annotated[str, Path(examples=["post:1"])]
IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        description="1 to 255 characters. Repeating the key and the body returns the first request's post.",
    ),
]

router = graph_router("posts", signed_in=True)


@router.post("/posts", summary="Write or share a post", status_code=201, response_model=Post)
async def create_post(graph: Graph, body: NewPost, key: IdempotencyKey = None) -> Response:
    content = body.model_dump(by_alias=True)
    return as_json(await graph.execute(CREATE_MUTATION, "createPost", key=key, **content), 201)


@router.put("/posts/{id}", summary="Edit a post", response_model=Post)
async def edit_post(graph: Graph, id: PostId, body: PostText) -> Response:
    """Only the post's author may edit it."""
    return as_json(await graph.execute(EDIT_MUTATION, "editPost", id=id, text=body.text))


@router.delete("/posts/{id}", summary="Delete a post", status_code=204)
async def delete_post(graph: Graph, id: PostId) -> Response:
    """Only the post's author or an operator may delete it."""
    await graph.execute(DELETE_MUTATION, "deletePost", id=id)
    return Response(status_code=204)


@router.put("/posts/{id}/like", summary="Like a post", response_model=Post)
async def like_post(graph: Graph, id: PostId, body: Liking | None = None) -> Response:
    """Liking a post again changes nothing."""
    return as_json(await graph.execute(LIKE_MUTATION, "likePost", id=id, like=body.like if body else True))


@router.get("/feed", summary="The caller's feed, newest first", response_model=FeedPage)
async def read_feed(
    graph: Graph,
    first: Annotated[int, Query(ge=0, le=100)] = 20,
    after: Annotated[str | None, Query(description="The previous page's `endCursor`.")] = None,
) -> Response:
    return as_json(await graph.execute(FEED_QUERY, "feed", first=first, after=after))
