"""Alembic's entry point. Migrations run in the caller's transaction, so a failed upgrade changes nothing."""

from alembic import context

from core.database.base import metadata

context.configure(
    connection=context.config.attributes["connection"], target_metadata=metadata, render_as_batch=True
)
context.run_migrations()
