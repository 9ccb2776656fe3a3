"""The record of what people did."""

import getpass
import os
from typing import Any

import sqlalchemy as sa

from drift_lib.warehouse.tables import actions
from drift_lib.windows import now


def record(
    connection: sa.Connection, monitor: int, action: str, actor: str | None, reason: str | None, **columns: Any
) -> None:
    """With no `actor`, it is whoever runs this process."""
    row = {"monitor_id": monitor, "action": action, "acted_at": now(), "actor": actor or _user(), "reason": reason}
    connection.execute(actions.insert().values(row | columns))


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # containers often run as a user that has no name
        return f"uid {os.getuid()}"
