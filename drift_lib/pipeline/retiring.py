"""Ending a monitor that is no longer expected to run. Its history stays."""

import os
from typing import NamedTuple

from drift_lib.errors import UserError, suggestion
from drift_lib.facts.incident import DROPPED
from drift_lib.incidents import lifecycle
from drift_lib.incidents.context import IncidentContext
from drift_lib.pipeline.stand_in import stand_in_policy
from drift_lib.warehouse import Warehouse, actions, incidents, monitors, outbox, tables


class Retired(NamedTuple):
    name: str
    incidents: list[int]  # that were still open
    untold: list[str]  # the channels that got their pages, and could not be told of their end


def retire(warehouse: Warehouse, name: str, file: str | None, actor: str | None, reason: str | None) -> Retired:
    """`name` may also be the path of a file that is gone or does not load.

    The channels of `file`, by default the one that the monitor had, are told that its incidents are over.
    """
    from drift_lib.delivery import sending

    with warehouse.reading() as connection:
        stored = monitors.find(connection, name) or monitors.find_by_path(connection, [os.path.abspath(name)])
        if stored is None:
            names = [row.name for row in connection.execute(tables.monitors.select())]
            raise UserError(f"The warehouse has no monitor {name!r}.{suggestion(name, names)}")
    file = file or stored.path
    with warehouse.writing(stored.id) as connection:
        policy = stand_in_policy(connection, stored, file)
        context = IncidentContext(connection, stored.id, policy)
        unresolved = incidents.unresolved(connection, stored.id)
        sent = [each for one in unresolved for each in outbox.messages(connection, incident_id=one.id, state="sent")]
        for unsent in outbox.messages(connection, monitor_id=stored.id, state="queued"):
            if unsent.event != "resolved" or unsent.channel not in policy.channels:
                outbox.update(connection, unsent, state="orphaned")
        for incident in unresolved:
            lifecycle.resolve(context, incident, DROPPED)
            outbox.release(connection, incident.id)
        if actions.is_down(connection, stored.id):
            actions.record(connection, stored.id, "recovery", actor, "The monitor is retired.")
        if not actions.is_retired(connection, stored.id):
            actions.record(connection, stored.id, "retire", actor, reason)
    sending.deliver(warehouse, stored.id, policy, file)
    untold = sorted({message.channel for message in sent} - policy.channels.keys())
    return Retired(stored.name, [incident.id for incident in unresolved], untold)
