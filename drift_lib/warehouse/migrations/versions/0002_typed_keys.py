"""Typed keys for series, facts for incidents and messages, and accepts as records. Packed values go to format 2."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    from drift_lib.warehouse.migrations.format_1.monitors import convert_monitors

    connection = op.get_bind()
    _add_columns()
    convert_monitors(connection)
    if connection.dialect.name == "sqlite":
        # SQLite changes a key by making the table anew. This lets it, while the views refer to the table.
        connection.exec_driver_sql("PRAGMA legacy_alter_table = ON")
    _change_keys()
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("PRAGMA legacy_alter_table = OFF")
    for table, column in (("drift_layers", "troubles"), ("drift_incident_events", "text"), ("drift_notices", "text")):
        op.drop_column(table, column)


def _add_columns() -> None:
    """The views stay as they are, so that rights on them and users' own views stand."""
    required_texts = {
        "drift_monitors": ("redaction_key",),
        "drift_series": ("key", "subject_kind", "slice"),
        "drift_pages": ("subject_kind", "slice"),
    }
    for table, columns in required_texts.items():
        for column in columns:
            op.add_column(table, sa.Column(column, sa.Text, nullable=False, server_default=""))
    for column in ("redacted", "personal"):
        op.add_column("drift_monitors", sa.Column(column, sa.JSON, nullable=False, server_default="[]"))
    op.add_column("drift_references", sa.Column("recipe", sa.JSON))
    op.add_column("drift_layers", sa.Column("alerts", sa.LargeBinary))
    op.add_column("drift_actions", sa.Column("subject_kind", sa.Text))
    for table in ("drift_incidents", "drift_incident_events", "drift_notices", "drift_outbox"):
        op.add_column(table, sa.Column("facts", sa.LargeBinary))
    op.create_table(
        "drift_accepts",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("monitor_id", sa.Integer, nullable=False),
        sa.Column("model_version", sa.Text),
        sa.Column("subjects", sa.JSON),
        sa.Column("valid_from", sa.BigInteger, nullable=False),
        sa.Column("valid_until", sa.BigInteger),
        sa.Column("superseded", sa.Boolean, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )


def _change_keys() -> None:
    with op.batch_alter_table("drift_series") as series:
        series.drop_constraint("drift_series_key", type_="unique")
        series.create_unique_constraint("drift_series_key", ["monitor_id", "layer", "key", "baseline", "unit"])
    # PostgreSQL gave the primary key this name. SQLite gave it none, so the convention supplies it.
    with op.batch_alter_table("drift_pages", naming_convention={"pk": "%(table_name)s_pkey"}) as pages:
        pages.drop_constraint("drift_pages_pkey", type_="primary")
        pages.create_primary_key(
            "drift_pages_pkey", ["monitor_id", "layer", "window_start", "subject", "subject_kind", "slice"]
        )
