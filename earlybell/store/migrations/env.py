"""Alembic runs this file. The transaction, and the lock on the store, are the caller's."""

from alembic import context

context.configure(context.config.attributes["connection"], transactional_ddl=True)
context.run_migrations()
