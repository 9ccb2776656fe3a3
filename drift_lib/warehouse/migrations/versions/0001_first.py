"""The first tables and the public views."""

from alembic import op

from drift_lib.warehouse.tables import metadata

revision = "0001"
down_revision = None


def upgrade() -> None:
    metadata.create_all(op.get_bind())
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
