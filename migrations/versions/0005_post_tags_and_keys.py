"""Adds the index of posts by hashtag, fills it from the stored posts, and adds posts' idempotency keys."""

import sqlalchemy as sa
from alembic import op

from core.database import rows
from core.events.posts import extract_hashtags

revision = "0005"
down_revision = "0004"

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

POSTS_PER_READ = 2000
# Only a post with a `#`, or with its full-width form, can have a hashtag.
_POSTS_WITH_HASH_SIGN = sa.text(
    "SELECT id, text, created_at, counted_tags FROM posts"
    " WHERE id > :after AND (text LIKE '%#%' OR text LIKE '%\uff03%') ORDER BY id LIMIT :limit"
)


def upgrade() -> None:
    post_tags = op.create_table(
        "post_tags",
        sa.Column("tag", Key, nullable=False),
        sa.Column("post", sa.BigInteger(), nullable=False),
        sa.Column("counted_at", sa.BigInteger()),
        sa.PrimaryKeyConstraint("tag", "post", name="post_tags_pk"),
        sqlite_with_rowid=False,
    )
    _index_stored_posts(post_tags)
    op.create_index("post_tags_post", "post_tags", ["post"])
    op.create_table(
        "post_keys",
        sa.Column("user", Key, nullable=False),
        sa.Column("key", Key, nullable=False),
        sa.Column("post", sa.BigInteger(), nullable=False),
        sa.Column("digest", sa.Text()),
        sa.PrimaryKeyConstraint("user", "key", name="post_keys_pk"),
    )
    op.create_index("post_keys_post", "post_keys", ["post"])


def _index_stored_posts(post_tags: sa.Table) -> None:
    connection, after = op.get_bind(), 0
    while posts := connection.execute(_POSTS_WITH_HASH_SIGN, {"after": after, "limit": POSTS_PER_READ}).all():
        # The time at which an edit added a hashtag was not stored, so the post's own time is used for all.
        tags = [
            (tag, id, created_at if tag in counted_tags.split() else None)
            for id, text, created_at, counted_tags in posts
            for tag in extract_hashtags(text)
        ]
        rows.put_new(connection, post_tags, tags)
        after = posts[-1].id
