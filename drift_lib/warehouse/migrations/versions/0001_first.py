"""The first tables and the public views."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    _tables()
    for name, query in _views(op.get_bind().dialect.name).items():
        op.get_bind().exec_driver_sql(f"CREATE VIEW {name} AS {query}")


def _views(dialect: str) -> dict[str, str]:
    def utc(column: str) -> str:
        return f"datetime({column}, 'unixepoch')" if dialect == "sqlite" else f"to_timestamp({column})"

    about = "s.layer, s.subject, NULLIF(s.segment, '') AS segment, NULLIF(s.baseline, '') AS baseline, s.metric, s.unit"
    return {
        "window_status": f"""
SELECT m.name AS monitor, {utc("w.window_start")} AS window_start, w.row_count,
    CASE max(l.severity) WHEN 4 THEN 'critical' WHEN 3 THEN 'error' WHEN 2 THEN 'warning' WHEN 1 THEN 'ok'
        ELSE 'insufficient' END AS status,
    max(CASE WHEN l.provisional THEN 1 ELSE 0 END) = 1 AS provisional, {utc("w.run_at")} AS run_at
FROM drift_windows w
JOIN drift_monitors m ON m.id = w.monitor_id
JOIN drift_layers l ON l.monitor_id = w.monitor_id AND l.window_start = w.window_start AND l.severity IS NOT NULL
GROUP BY m.name, w.window_start, w.row_count, w.run_at""",
        "findings": f"""
SELECT m.name AS monitor, {utc("r.window_start")} AS window_start,
    {about},
    r.value, r.warning_at, r.critical_at, r.status, NULLIF(r.reference_version, 0) AS reference_version, l.provisional,
    r.low, r.high, r.usual, r.usual_low, r.usual_high, r.sampling, r.excess, r.history, r.detail
FROM drift_results r
JOIN drift_series s ON s.id = r.series_id
JOIN drift_monitors m ON m.id = r.monitor_id
JOIN drift_layers l ON l.monitor_id = r.monitor_id AND l.layer = r.layer AND l.window_start = r.window_start""",
        "pages": f"""
SELECT m.name AS monitor, {utc("p.window_start")} AS window_start, p.layer, p.subject,
    NULLIF(p.segment, '') AS segment, {utc("p.since")} AS since
FROM drift_pages p
JOIN drift_monitors m ON m.id = p.monitor_id""",
        "verdict_changes": f"""
SELECT m.name AS monitor, {utc("c.window_start")} AS window_start,
    {about},
    {utc("c.changed_at")} AS changed_at, c.old_status, c.new_status, c.old_value, c.new_value, c.reason
FROM drift_verdict_changes c
JOIN drift_series s ON s.id = c.series_id
JOIN drift_monitors m ON m.id = c.monitor_id""",
        "actions": f"""
SELECT m.name AS monitor, {utc("a.acted_at")} AS acted_at, a.action, a.actor, a.reason, a.subject, a.incident_id,
    {utc("a.until")} AS until, a.detail
FROM drift_actions a
JOIN drift_monitors m ON m.id = a.monitor_id""",
        "incidents": f"""
SELECT m.name AS monitor, i.id, i.state, i.kind, i.title, i.next_step, {utc("i.since")} AS since,
    {utc("i.last_window")} AS last_window, {utc("i.opened_at")} AS opened_at,
    {utc("i.acknowledged_at")} AS acknowledged_at, i.acknowledged_by, {utc("i.resolved_at")} AS resolved_at,
    i.resolution, i.members, i.diagnosis
FROM drift_incidents i
JOIN drift_monitors m ON m.id = i.monitor_id""",
    }


def _tables() -> None:
    op.create_table(
        "drift_monitors",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, nullable=False, unique=True),
        sa.Column("settings", sa.JSON, nullable=False),
        sa.Column("path", sa.Text),
        sa.Column("pruned_until", sa.BigInteger),
    )
    op.create_table(
        "drift_references",
        sa.Column("monitor_id", sa.Integer, primary_key=True),
        sa.Column("version", sa.Integer, primary_key=True),
        sa.Column("model_version", sa.Text),
        sa.Column("valid_from", sa.BigInteger),
        sa.Column("valid_until", sa.BigInteger),
        sa.Column("retired", sa.Boolean, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("summary", sa.JSON, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "drift_label_baselines",
        sa.Column("monitor_id", sa.Integer, primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "drift_windows",
        sa.Column("monitor_id", sa.Integer, primary_key=True),
        sa.Column("window_start", sa.BigInteger, primary_key=True),
        sa.Column("row_count", sa.BigInteger),
        sa.Column("late", sa.Boolean, nullable=False),
        sa.Column("stamp", sa.Text),
        sa.Column("run_at", sa.BigInteger, nullable=False),
        sa.Column("profile", sa.LargeBinary),
    )
    op.create_table(
        "drift_layers",
        sa.Column("monitor_id", sa.Integer, primary_key=True),
        sa.Column("layer", sa.Text, primary_key=True),
        sa.Column("window_start", sa.BigInteger, primary_key=True),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("provisional", sa.Boolean, nullable=False),
        sa.Column("severity", sa.Integer),
        sa.Column("troubles", sa.JSON),
        sa.Column("error", sa.Text),
        sa.Column("measurements", sa.LargeBinary),
    )
    op.create_index(
        "drift_layers_by_state", "drift_layers", ["monitor_id", "layer", "state", "provisional", "window_start"]
    )
    op.create_index("drift_layers_by_window", "drift_layers", ["monitor_id", "window_start"])
    op.create_table(
        "drift_series",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("monitor_id", sa.Integer, nullable=False),
        sa.Column("layer", sa.Text, nullable=False),
        sa.Column("subject", sa.Text, nullable=False),
        sa.Column("segment", sa.Text, nullable=False),
        sa.Column("baseline", sa.Text, nullable=False),
        sa.Column("metric", sa.Text, nullable=False),
        sa.Column("unit", sa.Text, nullable=False),
        sa.UniqueConstraint(
            "monitor_id", "layer", "subject", "segment", "baseline", "metric", "unit", name="drift_series_key"
        ),
    )
    op.create_table(
        "drift_results",
        sa.Column("monitor_id", sa.Integer, primary_key=True),
        sa.Column("layer", sa.Text, primary_key=True),
        sa.Column("window_start", sa.BigInteger, primary_key=True),
        sa.Column("series_id", sa.Integer, primary_key=True),
        sa.Column("value", sa.Double),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("reference_version", sa.Integer, nullable=False),
        sa.Column("low", sa.Double),
        sa.Column("high", sa.Double),
        sa.Column("usual", sa.Double),
        sa.Column("warning_at", sa.Double),
        sa.Column("critical_at", sa.Double),
        sa.Column("excess", sa.Double),
        sa.Column("usual_low", sa.Double),
        sa.Column("usual_high", sa.Double),
        sa.Column("sampling", sa.Double),
        sa.Column("history", sa.Integer),
        sa.Column("detail", sa.JSON),
        sqlite_with_rowid=False,
    )
    raised = sa.text("status <> 'ok'")
    columns = ["monitor_id", "layer", "window_start"]
    op.create_index("drift_results_raised", "drift_results", columns, postgresql_where=raised, sqlite_where=raised)
    op.create_table(
        "drift_pages",
        sa.Column("monitor_id", sa.Integer, primary_key=True),
        sa.Column("layer", sa.Text, primary_key=True),
        sa.Column("window_start", sa.BigInteger, primary_key=True),
        sa.Column("subject", sa.Text, primary_key=True),
        sa.Column("segment", sa.Text, primary_key=True),
        sa.Column("since", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "drift_checkpoints",
        sa.Column("monitor_id", sa.Integer, primary_key=True),
        sa.Column("layer", sa.Text, primary_key=True),
        sa.Column("window_start", sa.BigInteger, primary_key=True),
        sa.Column("state", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "drift_verdict_changes",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("monitor_id", sa.Integer, nullable=False),
        sa.Column("window_start", sa.BigInteger, nullable=False),
        sa.Column("series_id", sa.Integer, nullable=False),
        sa.Column("changed_at", sa.BigInteger, nullable=False),
        sa.Column("old_status", sa.Text),
        sa.Column("new_status", sa.Text),
        sa.Column("old_value", sa.Double),
        sa.Column("new_value", sa.Double),
        sa.Column("reason", sa.Text, nullable=False),
    )
    op.create_index("drift_verdict_changes_by_window", "drift_verdict_changes", ["monitor_id", "window_start"])
    op.create_table(
        "drift_actions",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("monitor_id", sa.Integer, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("acted_at", sa.BigInteger, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("reason", sa.Text),
        sa.Column("subject", sa.Text),
        sa.Column("incident_id", sa.Integer),
        sa.Column("until", sa.BigInteger),
        sa.Column("detail", sa.JSON),
    )
    op.create_table(
        "drift_incidents",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("monitor_id", sa.Integer, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("title", sa.Text, nullable=False),
        sa.Column("next_step", sa.Text, nullable=False),
        sa.Column("since", sa.BigInteger, nullable=False),
        sa.Column("last_window", sa.BigInteger, nullable=False),
        sa.Column("opened_at", sa.BigInteger, nullable=False),
        sa.Column("acknowledged_at", sa.BigInteger),
        sa.Column("acknowledged_by", sa.Text),
        sa.Column("resolved_at", sa.BigInteger),
        sa.Column("resolution", sa.Text),
        sa.Column("members", sa.JSON, nullable=False),
        sa.Column("diagnosis", sa.JSON, nullable=False),
    )
    op.create_index("drift_incidents_by_monitor", "drift_incidents", ["monitor_id", "last_window"])
    op.create_table(
        "drift_incident_events",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("incident_id", sa.Integer, nullable=False),
        sa.Column("happened_at", sa.BigInteger, nullable=False),
        sa.Column("window_start", sa.BigInteger),
        sa.Column("event", sa.Text, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
    )
    op.create_index("drift_incident_events_by_incident", "drift_incident_events", ["incident_id"])
    op.create_table(
        "drift_notices",
        sa.Column("monitor_id", sa.Integer, primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("minor", sa.Boolean, nullable=False),
        sa.Column("seen", sa.BigInteger),
        sa.Column("said", sa.BigInteger),
    )
    op.create_table(
        "drift_outbox",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("monitor_id", sa.Integer, nullable=False),
        sa.Column("incident_id", sa.Integer),
        sa.Column("window_start", sa.BigInteger, nullable=False),
        sa.Column("channel", sa.Text, nullable=False),
        sa.Column("event", sa.Text, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("title", sa.Text, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("held_until", sa.BigInteger),
        sa.Column("sent_at", sa.BigInteger),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("error", sa.Text),
    )
    op.create_index("drift_outbox_by_incident", "drift_outbox", ["incident_id"])
    op.create_index("drift_outbox_by_state", "drift_outbox", ["monitor_id", "state"])
