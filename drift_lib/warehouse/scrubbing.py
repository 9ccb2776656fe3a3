"""Taking the values of redacted columns, and personal ones, out of all that a monitor has stored.

Doing it twice changes nothing.
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import sqlalchemy as sa

from drift_lib import catalog
from drift_lib.details import Detail
from drift_lib.packing import pack, unpack
from drift_lib.profile.layout import Layout
from drift_lib.profile.profile import WindowProfile
from drift_lib.redaction import Redaction
from drift_lib.render.renderer import Renderer
from drift_lib.series import Series
from drift_lib.warehouse import incidents, outbox, references, tables
from drift_lib.warehouse.keys import series_columns, target_columns, target_of
from drift_lib.warehouse.tables import pages, results, series

WITHHELD = "withheld, as the column is redacted"
ROWS_AT_ONCE = 32  # a checkpoint or a profile can be megabytes

# Packed columns whose records know how to redact themselves. The others are rewritten by a function each, below.
_PACKED = (
    tables.references.c.content,
    tables.accepts.c.content,
    tables.label_baselines.c.content,
    tables.layers.c.measurements,
    tables.layers.c.alerts,
    tables.checkpoints.c.state,
    tables.notices.c.facts,
    tables.incident_events.c.facts,
)
_BY_SERIES = (results, tables.verdict_changes)  # the tables that hold a series' values


def scrub(connection: sa.Connection, monitor: int, renderer: Renderer) -> None:
    redaction = renderer.redaction
    for column in _PACKED:
        _rewrite(connection, monitor, column, lambda packed: pack(redaction.apply(unpack(packed))))
    _scrub_profiles(connection, monitor, redaction)
    _scrub_series(connection, monitor, redaction)
    _scrub_details(connection, monitor, redaction)
    _scrub_pages(connection, monitor, redaction)
    _scrub_incidents(connection, monitor, renderer)
    _scrub_messages(connection, monitor, renderer)
    _rewrite(connection, monitor, tables.layers.c.error, redaction.in_paths)
    _rewrite(connection, monitor, tables.actions.c.reason, redaction.in_paths, tables.actions.c.action == "outage")

    def hide(settings: dict[str, Any]) -> dict[str, Any]:
        return settings_without_values(settings, redaction)

    _rewrite(connection, monitor, tables.actions.c.detail, hide, tables.actions.c.action == "settings")
    _rewrite(connection, monitor, tables.monitors.c.settings, hide)


def settings_without_values(settings: dict[str, Any], redaction: Redaction) -> dict[str, Any]:
    """A monitor file's keys as they may be stored. They still tell that a redacted column has edges or rules."""

    def hides(column: str, setting: Any) -> bool:
        return redaction.covers(column) or any(redaction.hides(column, value) for value in _listed_values(setting))

    def by_column(section: dict[str, Any], key: str) -> dict[str, Any]:
        if not isinstance(section.get(key), dict):
            return section
        return section | {key: {name: WITHHELD if hides(name, v) else v for name, v in section[key].items()}}

    settings = by_column(by_column(settings, "bins"), "contract")
    if "labels" not in settings:
        return settings
    labels = by_column(settings["labels"], "observed_when")
    model = dict(settings["model"])
    classes = list(model["scores"]) if isinstance(model.get("scores"), dict) else []
    if hides(labels["column"], [labels.get("positive"), *classes]):
        labels = labels | {"positive": WITHHELD} if "positive" in labels else labels
        if classes:
            model["scores"] = list(model["scores"].values())
    return settings | {"labels": labels, "model": model}


def _listed_values(setting: Any) -> list[str]:
    """The values that a setting spells out: itself, its members, or the `values` of a contract's rule."""
    if isinstance(setting, dict):
        setting = setting.get("values")
    members = setting if isinstance(setting, list) else [setting]
    return [member for member in members if isinstance(member, str)]


def _scrub_profiles(connection: sa.Connection, monitor: int, redaction: Redaction) -> None:
    @cache
    def layout_of(version: int) -> Layout:
        return references.load(connection, monitor, version).layout

    def hide(packed: bytes) -> bytes:
        window: WindowProfile = unpack(packed)
        for profile in filter(None, (window, window.ordinary)):
            parts = profile.by_reference.items()
            profile.parts = [part.without_values(layout_of(version), redaction) for version, part in parts]
        return pack(window)

    _rewrite(connection, monitor, tables.windows.c.profile, hide)


def _scrub_series(connection: sa.Connection, monitor: int, redaction: Redaction) -> None:
    """Drop the series that tell a column's values, and rename those of a column that was a segment."""
    rows = connection.execute(series.select().filter_by(monitor_id=monitor)).all()
    ids = {(row.key, row.baseline, row.unit): row.id for row in rows}
    revealing = []
    for row in rows:
        key = Series.from_stored(row.key)
        hidden = redaction.apply(key)
        if catalog.metric(key).shows_values and redaction.covers(key.subject.column):
            revealing.append(row.id)
        elif hidden != key:
            _rename_series(connection, row, hidden, ids.get((hidden.to_stored(), row.baseline, row.unit)))
    for table in _BY_SERIES:
        connection.execute(table.delete().filter_by(monitor_id=monitor).where(table.c.series_id.in_(revealing)))


def _rename_series(connection: sa.Connection, row: sa.Row[Any], key: Series, existing_id: int | None) -> None:
    """A series has the new key already if the column was redacted once before."""
    if existing_id is None:
        connection.execute(series.update().filter_by(id=row.id).values(series_columns(key)))
        return
    for table in _BY_SERIES:
        update = table.update().filter_by(monitor_id=row.monitor_id, series_id=row.id)
        connection.execute(update.values(series_id=existing_id))
    connection.execute(series.delete().filter_by(id=row.id))


def _scrub_details(connection: sa.Connection, monitor: int, redaction: Redaction) -> None:
    def hide(detail: dict[str, Any]) -> dict[str, Any]:
        return Detail.from_stored(detail).redacted(redaction).to_stored()

    # Those that name a column or a partition's folder.
    # Searched as text, since PostgreSQL refuses to look into a JSON document that has a null character anywhere.
    text = sa.cast(results.c.detail, sa.Text)
    _rewrite(connection, monitor, results.c.detail, hide, text.contains('"column"') | text.contains("="))


def _scrub_pages(connection: sa.Connection, monitor: int, redaction: Redaction) -> None:
    query = sa.select(pages.c.layer, pages.c.subject_kind, pages.c.subject, pages.c.slice).filter_by(monitor_id=monitor)
    for target in map(target_of, connection.execute(query.distinct()).all()):
        if (hidden := redaction.apply(target)) != target:
            update = pages.update().filter_by(monitor_id=monitor, **target_columns(target))
            connection.execute(update.values(target_columns(hidden)))


def _scrub_incidents(connection: sa.Connection, monitor: int, renderer: Renderer) -> None:
    for incident in incidents.load(connection, tables.incidents.c.monitor_id == monitor):
        hidden = renderer.redaction.apply(incident)
        has_changed = pack([hidden.members, hidden.diagnosis]) != pack([incident.members, incident.diagnosis])
        # The words that an older release stored beside the facts may hold more of a redacted column than those do.
        if renderer.redaction.columns or has_changed:
            incidents.save(connection, monitor, hidden, renderer)


def _scrub_messages(connection: sa.Connection, monitor: int, renderer: Renderer) -> None:
    """A message that has no such value keeps its text, which is the record of what was sent."""
    for message in outbox.messages(connection, monitor_id=monitor):
        hidden = renderer.redaction.apply(message.facts)
        if pack(hidden) != pack(message.facts):
            outbox.update(connection, message, facts=pack(hidden), **renderer.message(hidden)._asdict())


def _rewrite(
    connection: sa.Connection, monitor: int, column: sa.Column[Any], change: Callable[[Any], Any], *conditions: Any
) -> None:
    """Replace each of the monitor's values in a column by what `change` makes of it."""
    table = column.table
    for key, old in _values(connection, column, _of_monitor(table, monitor), column.is_not(None), *conditions):
        if (new := change(old)) != old:
            connection.execute(table.update().filter_by(**key).values({column: new}))


def _values(
    connection: sa.Connection, column: sa.Column[Any], *conditions: Any
) -> Iterator[tuple[dict[str, Any], Any]]:
    """Each value with its row's primary key. They are read a few at a time, and no query is open in between."""
    key_columns = list(column.table.primary_key)
    keys = [tuple(key) for key in connection.execute(sa.select(*key_columns).where(*conditions))]
    for first in range(0, len(keys), ROWS_AT_ONCE):
        wanted = [
            sa.and_(*(part == value for part, value in zip(key_columns, key, strict=True)))
            for key in keys[first : first + ROWS_AT_ONCE]
        ]
        for *key, value in connection.execute(sa.select(*key_columns, column).where(sa.or_(*wanted))).all():
            yield {part.name: each for part, each in zip(key_columns, key, strict=True)}, value


def _of_monitor(table: sa.Table, monitor: int) -> Any:
    if table is tables.monitors:
        return table.c.id == monitor
    if table is tables.incident_events:
        return table.c.incident_id.in_(sa.select(tables.incidents.c.id).filter_by(monitor_id=monitor))
    return table.c.monitor_id == monitor
