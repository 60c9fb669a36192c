"""Alembic's entry point. It migrates inside the transaction that the caller has opened."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
