"""What people do about incidents. Each action records who and why."""

import re
from collections.abc import Sequence

from drift_lib.errors import UserError, suggestion
from drift_lib.facts.statements import Acknowledged
from drift_lib.incidents.reading import find
from drift_lib.policy.policy import Policy
from drift_lib.render.renderer import ShownIncident
from drift_lib.series import BUILT_IN_SUBJECTS, Subject
from drift_lib.warehouse import Warehouse, actions, incidents, monitors, summaries
from drift_lib.windows import Calendar, Moment, now, parse_duration

END_NOW = "now"  # in place of a date, it ends a silence
_DURATION = re.compile(r"[\d. ]+[a-z]+")


def acknowledge(warehouse: Warehouse, number: int, by: str | None = None, why: str | None = None) -> ShownIncident:
    with warehouse.reading() as connection:
        _, monitor = find(connection, number)
    renderer = monitors.renderer_of(monitor)
    with warehouse.writing(monitor.id) as connection:
        incident, _ = find(connection, number)  # again, now that no run can change it
        if incident.state == "resolved":
            raise UserError(f"Incident {number} is resolved ({incident.resolution}), so it needs nobody.")
        incident.state = "acknowledged"
        incident.acknowledged_at = now()
        incident.acknowledged_by = by or actions.user()
        incidents.save(connection, monitor.id, incident, renderer)
        incidents.add_event(connection, number, None, "acknowledged", Acknowledged(incident.acknowledged_by, why))
        actions.record(connection, monitor.id, "ack", by, why, incident_id=number)
    return renderer.incident(incident)


def silence(
    warehouse: Warehouse,
    monitor: int,
    policy: Policy,
    until: Moment,
    names: Sequence[str],
    by: str | None,
    why: str | None,
) -> int:
    """With no names of subjects, the whole monitor is silenced. Returns when the silence ends."""
    end = _end_of_silence(policy.calendar, until)
    with warehouse.writing(monitor) as connection:
        known = {*BUILT_IN_SUBJECTS, *summaries.subjects(connection, monitor)}
        subjects: list[Subject | None] = []
        for name in names:
            if (subject := policy.names.resolve(name)) not in known:
                hint = suggestion(name, map(policy.names.spell, known))
                raise UserError(f"The monitor has no finding on {name!r}.{hint}")
            subjects.append(subject)
        if not subjects and until == END_NOW:
            subjects = list(actions.silences(connection, monitor))
        for silenced in subjects or [None]:
            actions.record_silence(connection, monitor, silenced, end, by, why)
    return end


def _end_of_silence(calendar: Calendar, until: Moment) -> int:
    if until == END_NOW:
        return now()
    if isinstance(until, str) and _DURATION.fullmatch(until):
        return now() + int(parse_duration(until).total_seconds())
    end = calendar.span(until).end
    if end <= now():
        raise UserError(f"{until} is past. Give a date to come, a duration such as 4h, or `now` to end a silence.")
    return end
