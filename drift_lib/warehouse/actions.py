"""The record of what people did."""

import getpass
import os
from typing import Any

import sqlalchemy as sa

from drift_lib.warehouse.tables import actions, references
from drift_lib.windows import now


def record(
    connection: sa.Connection, monitor: int, action: str, actor: str | None, reason: str | None, **columns: Any
) -> None:
    """With no `actor`, it is whoever runs this process."""
    row = {"monitor_id": monitor, "action": action, "acted_at": now(), "actor": actor or user(), "reason": reason}
    connection.execute(actions.insert().values(row | columns))


def silences(connection: sa.Connection, monitor: int) -> dict[str | None, int]:
    """When each silence in force ends, by subject; None is the whole monitor. A later one replaces an earlier one."""
    query = sa.select(actions.c.subject, actions.c.until).filter_by(monitor_id=monitor, action="silence")
    latest = {row.subject: row.until for row in connection.execute(query.order_by(actions.c.id))}
    return {subject: until for subject, until in latest.items() if until > now()}


def acceptances(connection: sa.Connection, monitor: int) -> list[tuple[int, list[str]]]:
    """Each new normal's first window and its subjects. No subjects means all."""
    query = sa.select(references.c.version, references.c.valid_from).filter_by(monitor_id=monitor)
    starts = {row.version: row.valid_from for row in connection.execute(query)}
    return [
        (starts[row.detail["reference_versions"][0]], row.subject.split(", ") if row.subject else [])
        for row in connection.execute(actions.select().filter_by(monitor_id=monitor, action="accept"))
    ]


def user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # containers often run as a user that has no name
        return f"uid {os.getuid()}"
