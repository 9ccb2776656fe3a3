"""Telling people that a monitor cannot work, even when its file does not load or its warehouse is down."""

import logging
import os
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from drift_lib import ownership
from drift_lib.config import MonitorConfig
from drift_lib.config.salvage import salvage
from drift_lib.errors import DriftError, UserError
from drift_lib.incidents import outages
from drift_lib.incidents.context import IncidentContext
from drift_lib.incidents.outages import Outage
from drift_lib.job import Job
from drift_lib.pipeline.stand_in import stand_in_policy
from drift_lib.policy.policy import Policy, Records
from drift_lib.retrying import CHANNEL_PATIENCE, retried
from drift_lib.warehouse import Warehouse, monitors, outbox
from drift_lib.warehouse.connection import NoWarehouse
from drift_lib.warehouse.outbox import Message

log = logging.getLogger(__name__)


def outage_of(config: MonitorConfig, error: Exception) -> Outage:
    return Outage(plain(config, error), may_pass=not isinstance(error, UserError))


def plain(config: MonitorConfig, error: Exception) -> str:
    """Word an error as it may be stored and sent. Only this package's own messages are known to hold no secret."""
    if not isinstance(error, DriftError):
        return f"{type(error).__name__}. The run's log has the details."
    return without_folder_values(config, str(error))


def without_folder_values(config: MonitorConfig, message: str) -> str:
    return config.redaction().in_paths(message)


def report(job: Job, outage: Outage) -> None:
    """Tell of a run that could not even store its verdicts."""
    try:
        ownership.claim(job)
        _record_and_send(job.warehouse, job.monitor, job.policy(), job.path, outage, CHANNEL_PATIENCE)
    except DriftError:
        report_unrecorded(job.config, job.path, outage)


def report_unrecorded(config: MonitorConfig, path: str | None, outage: Outage) -> None:
    """Page without the warehouse. Nothing remembers that, so every failing run pages again."""
    from drift_lib.delivery import sending

    policy = Policy(config, Records())
    sending.send_unrecorded(policy, path, outages.incident_for(policy, outage))


def report_broken_file(
    file: str | os.PathLike[str], problem: str, warehouse_url: str | None = None, patience: float = CHANNEL_PATIENCE
) -> list[Message]:
    """Tell whichever of a file's channels can still be read, if its monitor has run before.

    Returns the messages that are worth trying again, as their channel is down.
    """
    path = os.path.abspath(file)
    target = str(Path(path).resolve())
    try:
        warehouse = Warehouse(warehouse_url, create=False)
        with warehouse.reading() as connection:
            stored = monitors.find_by_path(connection, [path, target]) or _moved(connection, salvage(path).name)
            if stored is None:
                return []
            policy = stand_in_policy(connection, stored, path)
        if stored.settings.get("notify") and not policy.channels:
            log.warning("No channel's address can be read from the monitor file, so nobody is told of its problem.")
        outage = Outage(problem.replace(str(file), Path(path).name), may_pass=False)
        return _record_and_send(warehouse, stored.id, policy, target, outage, patience)
    except NoWarehouse:
        return []
    except DriftError as error:
        log.warning("Nobody could be told of the monitor file's problem: %s", error)
        return []


def _moved(connection: sa.Connection, name: str | None) -> sa.Row[Any] | None:
    """Return the monitor of a name, unless that belongs to another file that is still there."""
    stored = monitors.find(connection, name) if name else None
    return None if stored and stored.path and salvage(stored.path).name == name else stored


def _record_and_send(
    warehouse: Warehouse, monitor: int, policy: Policy, path: str | None, outage: Outage, patience: float
) -> list[Message]:
    """Return the messages that stay queued because their channel is down."""
    from drift_lib.delivery import sending

    with warehouse.writing(monitor) as connection:
        context = IncidentContext(connection, monitor, policy)
        outages.record(context, outage._replace(may_pass=False))
        incident = outages.open_incident(context)
    if incident is None:
        return []
    try:
        retried(lambda: sending.deliver(warehouse, monitor, policy, path, incident.id), patience, sending.ChannelDown)
    except DriftError as error:
        log.error("%s", error)
        if isinstance(error, sending.ChannelDown):
            with warehouse.reading() as connection:
                return outbox.messages(connection, incident_id=incident.id, state="queued")
    return []
