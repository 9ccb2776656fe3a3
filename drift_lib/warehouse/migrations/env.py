"""Alembic's entry point. The warehouse hands it a connection that already holds the migration lock."""

from alembic import context

from drift_lib.warehouse.connection import VERSION_TABLE
from drift_lib.warehouse.tables import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    version_table=VERSION_TABLE,
    render_as_batch=True,
)
context.run_migrations()
