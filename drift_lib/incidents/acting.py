"""What people do about incidents. Each action records who and why."""

from drift_lib.errors import UserError
from drift_lib.incidents.reading import dossier
from drift_lib.warehouse import Warehouse, actions, incidents, references
from drift_lib.warehouse.incidents import Incident
from drift_lib.windows import now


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
