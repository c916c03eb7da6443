"""Alembic's entry point. Migrations run inside the transaction that `Storage.migrate` holds."""

from alembic import context

from fairdraw.storage.backend import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
