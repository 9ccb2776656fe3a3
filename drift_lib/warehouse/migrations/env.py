"""Alembic's entry point. The warehouse hands it a connection that already holds the migration lock."""

from alembic import context

from drift_lib.warehouse.connection import REVISION, VERSION_TABLE
from drift_lib.warehouse.migrations.redaction import redact_again
from drift_lib.warehouse.tables import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    version_table=VERSION_TABLE,
    render_as_batch=True,
)
context.run_migrations()
if context.get_context().get_current_revision() == REVISION:
    redact_again(context.get_bind())
