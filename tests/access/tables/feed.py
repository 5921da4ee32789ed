"""Expected access to the fields and routes of the feed subgraph. `../table.py` explains the columns."""

PARENT_FIELDS = {"Post": "Query.post", "PostConnection": "User.posts", "PostEdge": "PostConnection.edges"}

FIELDS = """
Query.feed               users
Query.post               anyone       id: $post
Query.posts              anyone       tag: "hail"
Query.postByKey          users        idempotencyKey: "draft"
Mutation.createPost      users        text: "Hail"
Mutation.editPost        owner-alone  id: $post, text: "Sleet"
Mutation.deletePost      owner        id: $post
Mutation.likePost        users        id: $post
Mutation.follow          users        userId: $owner, follow: false
Location.posts           anyone
User.posts               anyone
User.followerCount       anyone
User.followedByMe        anyone
Post.id                  anyone
Post.text                anyone
Post.tags                anyone
Post.author              anyone
Post.location            anyone
Post.sharing             anyone
Post.isShare             anyone
Post.likeCount           anyone
Post.likedByMe           anyone
Post.createdAt           anyone
Post.editedAt            anyone
PostConnection.edges     anyone
PostConnection.nodes     anyone
PostConnection.pageInfo  anyone
PostEdge.cursor          anyone
PostEdge.node            anyone
"""

ROUTES = """
POST    /v1/posts             401 201 201 403 201  {"text": "Hail"}
PUT     /v1/posts/$post       401 200 403 403 403  {"text": "Sleet"}
DELETE  /v1/posts/$post       401 204 403 403 204
PUT     /v1/posts/$post/like  401 200 200 403 200
GET     /v1/feed              401 200 200 403 200
POST    /subgraphs/feed       401 401 401 401 401  {"query": "{ __typename }"}
"""

CREATE = 'mutation { createPost(text: "Hail") { id } }'


async def prepare(world):
    world.ids["post"] = (await world.query("owner", CREATE))["createPost"]["id"]
