"""The audit trail: what people did, and when the monitor began, failed and ended."""

import getpass
import os
from typing import Any

import sqlalchemy as sa

from drift_lib.series import Subject
from drift_lib.warehouse.keys import subject_of
from drift_lib.warehouse.tables import actions
from drift_lib.windows import now

THE_MONITOR = "drift"  # the actor of what nobody did by hand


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


def in_force(connection: sa.Connection, monitor: int, action: str, ended_by: str = "") -> sa.Row[Any] | None:
    """Return the latest action of a kind, unless one of the kind `ended_by` has followed it."""
    query = actions.select().filter_by(monitor_id=monitor).where(actions.c.action.in_([action, ended_by]))
    last = connection.execute(query.order_by(actions.c.id.desc()).limit(1)).first()
    return last if last and last.action == action else None


def retired_at(connection: sa.Connection, monitor: int) -> int | None:
    retirement = in_force(connection, monitor, "retire", ended_by="resume")
    return int(retirement.acted_at) if retirement else None


def is_retired(connection: sa.Connection, monitor: int) -> bool:
    return retired_at(connection, monitor) is not None


def is_down(connection: sa.Connection, monitor: int) -> bool:
    """Tell whether the monitor's last live run could not do its work."""
    return in_force(connection, monitor, "outage", ended_by="recovery") is not None


def user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # containers often run as a user that has no name
        return f"uid {os.getuid()}"
