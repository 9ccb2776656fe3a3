"""How each monitor stands, from the warehouse alone, so that it can be asked when the scheduler has died."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from drift_lib.incidents import schedule
from drift_lib.incidents.reading import list_incidents
from drift_lib.model import Status
from drift_lib.render.renderer import ShownIncident
from drift_lib.series import Subject
from drift_lib.warehouse import actions, evidence, outbox, summaries, tables
from drift_lib.warehouse.monitors import calendar_of
from drift_lib.warehouse.outbox import Message
from drift_lib.windows import Calendar, now


@dataclass(frozen=True)
class MonitorStatus:
    name: str
    id: int
    path: str | None
    settings: dict[str, Any]
    calendar: Calendar
    window: int | None  # the latest that was judged
    status: Status | None  # of that window
    incidents: list[ShownIncident]  # that are not resolved
    due_at: int | None  # when the earliest window without a verdict should have one
    missed: list[int]  # the windows before the latest that have not run
    late: list[int]  # the windows whose data has never been called complete
    is_down: bool  # its last live run failed
    retired: bool
    silences: dict[Subject | None, int]  # when each ends; None is the whole monitor
    queued: list[Message]  # held for a channel's hours, or waiting for it to work

    @property
    def overdue(self) -> bool:
        return self.due_at is not None and now() > self.due_at

    @property
    def needs_someone(self) -> bool:
        return self.overdue or bool(self.incidents) or any(message.error for message in self.queued)


def statuses(connection: sa.Connection, monitor: str | None = None) -> list[MonitorStatus]:
    """Of one monitor or of all, by name."""
    query = tables.monitors.select().order_by(tables.monitors.c.name)
    rows = connection.execute(query if monitor is None else query.filter_by(name=monitor)).all()
    return [_status(connection, row) for row in rows]


def _status(connection: sa.Connection, monitor: sa.Row[Any]) -> MonitorStatus:
    window = schedule.last_judged(connection, monitor.id)
    calendar = calendar_of(monitor.settings)
    return MonitorStatus(
        name=monitor.name,
        id=monitor.id,
        path=monitor.path,
        settings=monitor.settings,
        calendar=calendar,
        window=window,
        status=None if window is None else summaries.statuses(connection, monitor.id, window, window)[window],
        incidents=list_incidents(connection, monitor.name, resolved=False),
        due_at=schedule.due_at(connection, monitor),
        missed=[] if window is None else schedule.missed(connection, monitor.id, calendar, window),
        late=evidence.window_starts(connection, monitor.id, tables.windows.c.late),
        is_down=actions.is_down(connection, monitor.id),
        retired=actions.is_retired(connection, monitor.id),
        silences=actions.silences(connection, monitor.id),
        queued=outbox.messages(connection, monitor_id=monitor.id, state="queued"),
    )
