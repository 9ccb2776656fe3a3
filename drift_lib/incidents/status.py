"""How each monitor stands, from the warehouse alone, so that it can be asked when the scheduler has died."""

from dataclasses import dataclass
from datetime import timedelta
from itertools import pairwise
from statistics import median
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter

from drift_lib.config.source import Ready
from drift_lib.incidents.reading import calendar_of, list_incidents
from drift_lib.model import Status
from drift_lib.warehouse import actions, evidence, outbox, summaries, tables
from drift_lib.warehouse.incidents import Incident
from drift_lib.warehouse.outbox import Message
from drift_lib.windows import DAY, HOUR, SECONDS, Calendar, now


@dataclass(frozen=True)
class MonitorStatus:
    name: str
    id: int
    path: str | None
    settings: dict[str, Any]
    calendar: Calendar
    window: int | None  # the latest that was judged
    status: Status | None  # of that window
    incidents: list[Incident]  # that are not resolved
    due_at: int | None  # when the next window should have run
    silences: dict[str | None, int]  # when each ends, by subject; None is the whole monitor
    queued: list[Message]  # held for a channel's hours, or waiting for it to work

    @property
    def overdue(self) -> bool:
        return self.due_at is not None and now() > self.due_at


def statuses(connection: sa.Connection, monitor: str | None = None) -> list[MonitorStatus]:
    """Of one monitor or of all, by name."""
    query = tables.monitors.select().order_by(tables.monitors.c.name)
    rows = connection.execute(query if monitor is None else query.filter_by(name=monitor)).all()
    return [_status(connection, row) for row in rows]


def stride(connection: sa.Connection, monitor: int, calendar: Calendar) -> float:
    """The usual time from one window to the next, in seconds."""
    if calendar.unit != "snapshot":
        return SECONDS[calendar.unit]
    starts = _snapshots(connection, monitor)[-15:]
    return median([after - before for before, after in pairwise(starts)] or [DAY])


def _snapshots(connection: sa.Connection, monitor: int) -> list[int]:
    """The times of those that have run, after those of the reference."""
    ran = evidence.latest_windows(connection, monitor, 1000)
    fitted = connection.scalars(sa.select(tables.references.c.summary).filter_by(monitor_id=monitor))
    return sorted({*ran, *(start for each in fitted for start in each["last_windows"] if ran and start < ran[0])})


def _status(connection: sa.Connection, monitor: sa.Row[Any]) -> MonitorStatus:
    calendar, layers = calendar_of(monitor.settings), tables.layers.c
    query = sa.select(layers.window_start).filter_by(monitor_id=monitor.id).where(layers.severity.is_not(None))
    window = connection.scalar(query.order_by(layers.window_start.desc()).limit(1))
    return MonitorStatus(
        monitor.name,
        monitor.id,
        monitor.path,
        monitor.settings,
        calendar,
        window,
        None if window is None else summaries.statuses(connection, monitor.id, window, window)[window],
        list_incidents(connection, monitor.name, resolved=False),
        None if window is None else _due_at(connection, monitor, calendar, window),
        actions.silences(connection, monitor.id),
        outbox.messages(connection, monitor_id=monitor.id, state="queued"),
    )


def _due_at(connection: sa.Connection, monitor: sa.Row[Any], calendar: Calendar, window: int) -> int | None:
    waits = [monitor.settings.get("delay", 0)]
    if "ready" in monitor.settings:
        waits.append(monitor.settings["ready"].get("timeout", Ready.model_fields["timeout"].default))
    waiting = sum(TypeAdapter(timedelta).validate_python(each).total_seconds() for each in waits)
    if calendar.unit != "snapshot":
        return int(calendar.end(calendar.end(window)) + waiting + _grace(SECONDS[calendar.unit]))
    # Snapshots have no schedule but their own past, and only a whole week of it shows whether they skip weekends.
    starts = _snapshots(connection, monitor.id)
    starts = [start for start in starts[:-15] if start >= window - 28 * DAY] + starts[-15:]
    gaps = [after - before for before, after in pairwise(starts)]
    if len(gaps) < 3 or sum(gaps) < 7 * DAY - HOUR:
        return None
    return int(window + max(gaps) + waiting + max(_grace(median(gaps)), max(gaps) - median(gaps)))


def _grace(stride: float) -> float:
    """For the run itself and its retries."""
    return min(max(stride / 4, HOUR), DAY)
