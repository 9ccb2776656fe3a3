"""The tables as they are today. Users query the views, which the migrations define. Times are epoch seconds."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    text,
)

metadata = MetaData()
Json = JSON(none_as_null=True)
_RAISED = text("status <> 'ok'")  # few findings are, and most questions are about them


def _key(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _needed(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _serial() -> Column[Any]:
    return Column("id", Integer, primary_key=True)


monitors = Table(
    "drift_monitors",
    metadata,
    _serial(),
    Column("name", Text, nullable=False, unique=True),
    _needed("settings", Json),  # of the monitor file, without its secrets
    Column("path", Text),
    Column("pruned_until", BigInteger),  # earlier windows keep their verdicts and have no profiles
    _needed("redaction_key", Text),  # the secret with which the values of redacted columns are hashed
    _needed("redacted", Json),  # the columns whose values have been taken out of all that is stored
    _needed("personal", Json),  # the columns whose values have been found to look personal
)

references = Table(
    "drift_references",
    metadata,
    _key("monitor_id", Integer),
    _key("version", Integer),
    Column("model_version", Text),
    Column("valid_from", BigInteger),
    Column("valid_until", BigInteger),
    _needed("retired", Boolean),
    _needed("created_at", BigInteger),
    _needed("summary", Json),
    _needed("content", LargeBinary),
    Column("recipe", Json),  # null if it was fitted; else the version of one that was, and the accepts laid over it
)

accepts = Table(
    "drift_accepts",
    metadata,
    _serial(),
    _needed("monitor_id", Integer),
    Column("model_version", Text),
    Column("subjects", Json),  # null means all
    _needed("valid_from", BigInteger),
    Column("valid_until", BigInteger),
    _needed("superseded", Boolean),  # by a reference that was fitted on later rows
    _needed("content", LargeBinary),  # a reference that was fitted on the accepted rows
)

label_baselines = Table(
    "drift_label_baselines", metadata, _key("monitor_id", Integer), _key("key", Text), _needed("content", LargeBinary)
)

windows = Table(
    "drift_windows",
    metadata,
    _key("monitor_id", Integer),
    _key("window_start", BigInteger),
    Column("row_count", BigInteger),  # null if the source could not be read
    _needed("late", Boolean),
    Column("stamp", Text),  # of the source when it was read
    _needed("run_at", BigInteger),
    Column("profile", LargeBinary),
)

layers = Table(
    "drift_layers",
    metadata,
    _key("monitor_id", Integer),
    _key("layer", Text),
    _key("window_start", BigInteger),
    _needed("state", Text),  # stale: of an earlier profile; measured; judged
    _needed("provisional", Boolean),
    Column("severity", Integer),  # the verdict's index in model.STATUSES
    Column("error", Text),
    Column("measurements", LargeBinary),
    Column("alerts", LargeBinary),  # those that were active after this window, if any
    Index("drift_layers_by_state", "monitor_id", "layer", "state", "provisional", "window_start"),
    Index("drift_layers_by_window", "monitor_id", "window_start"),
)

# What a finding is about is stored once. `key` is its identity, and `subject_kind` and `slice` are parts of that to
# search by. `subject`, `segment` and `metric` are spelled for the views. "" stands for no segment and no baseline.
series = Table(
    "drift_series",
    metadata,
    _serial(),
    _needed("monitor_id", Integer),
    *(_needed(name, Text) for name in ("layer", "subject", "segment", "baseline", "metric", "unit")),
    *(_needed(name, Text) for name in ("key", "subject_kind", "slice")),
    UniqueConstraint("monitor_id", "layer", "key", "baseline", "unit", name="drift_series_key"),
)

results = Table(
    "drift_results",
    metadata,
    _key("monitor_id", Integer),
    _key("layer", Text),
    _key("window_start", BigInteger),
    _key("series_id", Integer),
    Column("value", Double),
    _needed("status", Text),
    _needed("reference_version", Integer),
    *(Column(name, Double) for name in ("low", "high", "usual", "warning_at", "critical_at", "excess")),
    *(Column(name, Double) for name in ("usual_low", "usual_high", "sampling")),
    Column("history", Integer),
    Column("detail", Json),
    Index(
        "drift_results_raised", "monitor_id", "layer", "window_start", postgresql_where=_RAISED, sqlite_where=_RAISED
    ),
    sqlite_with_rowid=False,
)

pages = Table(
    "drift_pages",
    metadata,
    _key("monitor_id", Integer),
    _key("layer", Text),
    _key("window_start", BigInteger),
    _key("subject", Text),
    _needed("segment", Text),  # spelled for the view
    _needed("since", BigInteger),
    _key("subject_kind", Text),
    _key("slice", Text),
)

checkpoints = Table(
    "drift_checkpoints",
    metadata,
    _key("monitor_id", Integer),
    _key("layer", Text),
    _key("window_start", BigInteger),  # the judge's state after this window
    _needed("state", LargeBinary),
)

verdict_changes = Table(
    "drift_verdict_changes",
    metadata,
    _serial(),
    _needed("monitor_id", Integer),
    _needed("window_start", BigInteger),
    _needed("series_id", Integer),
    _needed("changed_at", BigInteger),
    Column("old_status", Text),
    Column("new_status", Text),
    Column("old_value", Double),
    Column("new_value", Double),
    _needed("reason", Text),
    Index("drift_verdict_changes_by_window", "monitor_id", "window_start"),
)

actions = Table(
    "drift_actions",
    metadata,
    _serial(),
    _needed("monitor_id", Integer),
    _needed("action", Text),
    _needed("acted_at", BigInteger),
    _needed("actor", Text),
    Column("reason", Text),
    Column("subject", Text),
    Column("incident_id", Integer),
    Column("until", BigInteger),
    Column("detail", Json),
    Column("subject_kind", Text),  # of a silence
)

# `facts` is what is known. `title`, `members` and `diagnosis` are rendered from it for the view, and never read back.
incidents = Table(
    "drift_incidents",
    metadata,
    _serial(),
    _needed("monitor_id", Integer),
    _needed("key", Text),  # unique beyond this warehouse, for services that group messages
    _needed("state", Text),  # open, acknowledged or resolved
    _needed("kind", Text),
    _needed("title", Text),
    _needed("next_step", Text),
    _needed("since", BigInteger),
    _needed("last_window", BigInteger),
    _needed("opened_at", BigInteger),
    Column("acknowledged_at", BigInteger),
    Column("acknowledged_by", Text),
    Column("resolved_at", BigInteger),
    Column("resolution", Text),
    _needed("members", Json),
    _needed("diagnosis", Json),
    Column("facts", LargeBinary),
    Index("drift_incidents_by_monitor", "monitor_id", "last_window"),
)

incident_events = Table(
    "drift_incident_events",
    metadata,
    _serial(),
    _needed("incident_id", Integer),
    _needed("happened_at", BigInteger),
    Column("window_start", BigInteger),
    _needed("event", Text),
    Column("facts", LargeBinary),
    Index("drift_incident_events_by_incident", "incident_id"),
)

# What warns, so that it is said once and not in every window.
notices = Table(
    "drift_notices",
    metadata,
    _key("monitor_id", Integer),
    _key("key", Text),
    _needed("kind", Text),
    _needed("minor", Boolean),
    Column("seen", BigInteger),  # the last window that had it; null if it is never said again
    Column("said", BigInteger),  # the window whose message had it
    Column("facts", LargeBinary),
)

outbox = Table(
    "drift_outbox",
    metadata,
    _serial(),
    _needed("monitor_id", Integer),
    Column("incident_id", Integer),  # null for warnings
    _needed("window_start", BigInteger),
    _needed("channel", Text),  # its name, never its address
    *(_needed(name, Text) for name in ("event", "key", "title", "body")),
    _needed("state", Text),  # queued; sent; refused; orphaned, when its channel has left the monitor file
    _needed("created_at", BigInteger),
    Column("held_until", BigInteger),
    Column("sent_at", BigInteger),
    _needed("attempts", Integer),
    Column("error", Text),
    Column("facts", LargeBinary),  # from which `title` and `body` are rendered again when it is sent
    Index("drift_outbox_by_state", "monitor_id", "state"),
    Index("drift_outbox_by_incident", "incident_id"),
)
