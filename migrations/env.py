"""Alembic's entry point. A library runs it on opening, inside the transaction that it passes."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
