"""All monitors: how each stands, and its recent windows."""

from typing import NamedTuple

import sqlalchemy as sa

from drift_lib.dashboard import queries
from drift_lib.dashboard.cells import Cell, status_strip
from drift_lib.dashboard.scope import Scope
from drift_lib.dashboard.stored_monitor import StoredMonitor
from drift_lib.incidents.status import MonitorStatus
from drift_lib.model import STATUSES
from drift_lib.warehouse import monitors

STRIP_WINDOWS = 45


class MonitorCard(NamedTuple):
    status: MonitorStatus
    scope: Scope
    strip: list[Cell]  # empty if it has not run


def monitor_cards(connection: sa.Connection, statuses: list[MonitorStatus]) -> list[MonitorCard]:
    """Those that need someone come first."""
    return [_card(connection, status) for status in sorted(statuses, key=_urgency, reverse=True)]


def _urgency(monitor: MonitorStatus) -> tuple[bool, bool, bool, int]:
    severity = STATUSES.index(monitor.status or "insufficient")
    return bool(monitor.incidents), monitor.overdue, not monitor.retired, severity


def _card(connection: sa.Connection, status: MonitorStatus) -> MonitorCard:
    monitor = StoredMonitor.from_row(connection, monitors.get(connection, status.id))
    recent = monitor.windows[-STRIP_WINDOWS:]
    if not recent:
        return MonitorCard(status, Scope(monitor), [])
    scope = Scope(monitor).over(recent[0], recent[-1])
    return MonitorCard(status, scope, status_strip(scope, queries.statuses(scope)))
