"""Stored monitors."""

import secrets
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from drift_lib.redaction import Redaction
from drift_lib.render.renderer import Renderer
from drift_lib.warehouse.connection import Warehouse
from drift_lib.warehouse.tables import monitors
from drift_lib.windows import Calendar

_KEY_BYTES = 16


def find(connection: sa.Connection, name: str) -> sa.Row[Any] | None:
    return connection.execute(monitors.select().filter_by(name=name)).first()


def find_by_path(connection: sa.Connection, paths: Iterable[str]) -> sa.Row[Any] | None:
    """A file has had several monitors if its `name` was changed. The newest is returned."""
    query = monitors.select().where(monitors.c.path.in_(list(paths)))
    return connection.execute(query.order_by(monitors.c.id.desc())).first()


def get(connection: sa.Connection, monitor: int) -> sa.Row[Any]:
    return connection.execute(monitors.select().filter_by(id=monitor)).one()


def update(connection: sa.Connection, monitor: int, **columns: Any) -> None:
    connection.execute(monitors.update().filter_by(id=monitor).values(columns))


def register(warehouse: Warehouse, name: str, settings: dict[str, Any], path: str | None) -> int:
    """A monitor's id. It is added if it is new."""
    with warehouse.reading() as connection:
        row = find(connection, name)
    if row is None:
        with warehouse.writing() as connection:
            if find(connection, name) is None:  # again, now that no one else can be adding it
                new: dict[str, Any] = {"name": name, "settings": settings, "path": path, "redacted": [], "personal": []}
                connection.execute(monitors.insert().values(redaction_key=secrets.token_hex(_KEY_BYTES), **new))
            row = find(connection, name)
    assert row
    return int(row.id)


def calendar_of(settings: dict[str, Any]) -> Calendar:
    """From stored settings, which leave out the defaults."""
    return Calendar(settings.get("window", "day"), settings.get("timezone", "UTC"))


def renderer_of(monitor: sa.Row[Any]) -> Renderer:
    """For readers who have only the warehouse, and not the monitor file."""
    return Renderer(calendar_of(monitor.settings), redaction_for(monitor, monitor.settings.get("redact", ())))


def redaction_for(monitor: sa.Row[Any], names: Iterable[str]) -> Redaction:
    """What to hide in words. A name that has not been found to be a column may be a slip for any of them."""
    version_column = monitor.settings.get("model", {}).get("version")
    revealed = [*monitor.settings.get("reveal", ()), *([version_column] if version_column else [])]
    named = Redaction.of(names, monitor.redaction_key, revealed)
    return replace(named.with_personal(monitor.personal), everything=not named.columns <= set(monitor.redacted))
