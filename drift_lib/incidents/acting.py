"""What people do about incidents. Each action records who and why."""

import re
from collections.abc import Sequence

import sqlalchemy as sa

from drift_lib.errors import UserError, suggestion
from drift_lib.incidents.reading import dossier
from drift_lib.model import ALL, MODEL, ROW_COUNT
from drift_lib.warehouse import Warehouse, actions, incidents, references, tables
from drift_lib.warehouse.incidents import Incident
from drift_lib.windows import Calendar, Moment, now, parse_duration


def acknowledge(warehouse: Warehouse, number: int, by: str | None = None, why: str | None = None) -> Incident:
    with warehouse.reading() as connection:
        monitor = references.find_monitor(connection, dossier(connection, number).incident.monitor)
    assert monitor
    with warehouse.writing(monitor.id) as connection:
        incident = dossier(connection, number).incident  # again, now that no run can change it
        if incident.state == "resolved":
            raise UserError(f"Incident {number} is resolved ({incident.resolution}), so it needs nobody.")
        incident.state, incident.acknowledged_at, incident.acknowledged_by = "acknowledged", now(), by or actions.user()
        incidents.save(connection, monitor.id, incident)
        text = f"By {incident.acknowledged_by}" + (f": {why}" if why else ".")
        incidents.add_event(connection, number, None, "acknowledged", text)
        actions.record(connection, monitor.id, "ack", by, why, incident_id=number)
    return incident


def silence(
    warehouse: Warehouse,
    monitor: int,
    calendar: Calendar,
    until: Moment,
    subjects: Sequence[str],
    by: str | None,
    why: str | None,
) -> int:
    """With no subjects, the whole monitor. Returns when it ends."""
    if until == "now":
        end = now()
    elif isinstance(until, str) and re.fullmatch(r"[\d. ]+[a-z]+", until):
        end = now() + int(parse_duration(until).total_seconds())
    elif (end := calendar.span(until).end) <= now():
        raise UserError(f"{until} is past. Give a date to come, a duration such as 4h, or `now` to end a silence.")
    with warehouse.writing(monitor) as connection:
        query = sa.select(tables.series.c.subject).filter_by(monitor_id=monitor).distinct()
        known = {ROW_COUNT, MODEL, ALL, *connection.scalars(query)}
        for name in set(subjects) - known:
            raise UserError(f"The monitor has no finding on {name!r}.{suggestion(name, known)}")
        ended = list(actions.silences(connection, monitor)) if until == "now" else []
        for subject in subjects or ended or [None]:
            actions.record(connection, monitor, "silence", by, why, subject=subject, until=end)
    return end
