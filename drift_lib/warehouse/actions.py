"""The record of what people did."""

import getpass
import os
from typing import Any

import sqlalchemy as sa

from drift_lib.series import Subject
from drift_lib.warehouse.keys import subject_of
from drift_lib.warehouse.tables import actions
from drift_lib.windows import now


def record(
    connection: sa.Connection, monitor: int, action: str, actor: str | None, reason: str | None, **columns: Any
) -> None:
    """With no `actor`, it is whoever runs this process."""
    row = {"monitor_id": monitor, "action": action, "acted_at": now(), "actor": actor or user(), "reason": reason}
    connection.execute(actions.insert().values(row | columns))


def record_silence(
    connection: sa.Connection, monitor: int, subject: Subject | None, until: int, actor: str | None, reason: str | None
) -> None:
    about = {"subject": subject.name, "subject_kind": subject.kind} if subject else {}
    record(connection, monitor, "silence", actor, reason, until=until, **about)


def silences(connection: sa.Connection, monitor: int) -> dict[Subject | None, int]:
    """When each silence in force ends, by subject; None is the whole monitor. A later one replaces an earlier one."""
    query = actions.select().filter_by(monitor_id=monitor, action="silence").order_by(actions.c.id)
    ends = {
        None if row.subject is None else subject_of(row.subject_kind, row.subject): row.until
        for row in connection.execute(query)
    }
    return {subject: until for subject, until in ends.items() if until > now()}


def user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # containers often run as a user that has no name
        return f"uid {os.getuid()}"
