"""Incidents as people look at them, from the warehouse alone."""

import os
import shlex
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from drift_lib.errors import UserError
from drift_lib.model import ALL
from drift_lib.warehouse import incidents, outbox, references, tables
from drift_lib.warehouse.incidents import Event, Incident
from drift_lib.warehouse.outbox import Message
from drift_lib.windows import Calendar, now


@dataclass(frozen=True)
class Dossier:
    """All that is known of one incident."""

    incident: Incident
    events: list[Event]
    messages: list[Message]
    calendar: Calendar
    settings: dict[str, Any]  # its monitor's, such as `owner` and `runbook`
    path: str | None  # of its monitor's file


def list_incidents(
    connection: sa.Connection, monitor: str | None = None, resolved: bool = True, limit: int | None = None
) -> list[Incident]:
    """Of one monitor or of all. Those that are not resolved come first, and then the newest."""
    conditions = [] if monitor is None else [tables.monitors.c.name == monitor]
    conditions += [] if resolved else [tables.incidents.c.state != "resolved"]
    return incidents.load(connection, *conditions, limit=limit)


def dossier(connection: sa.Connection, number: int) -> Dossier:
    found = incidents.load(connection, tables.incidents.c.id == number) if 0 < number < 2**31 else []
    if not found:
        raise UserError(f"There is no incident {number}. `drift incidents` lists them.")
    monitor = references.find_monitor(connection, found[0].monitor)
    assert monitor
    events, messages = incidents.events(connection, number), outbox.messages(connection, incident_id=number)
    return Dossier(found[0], events, messages, calendar_of(monitor.settings), monitor.settings, monitor.path)


def commands(about: Dossier) -> dict[str, str]:
    """Shell commands for `ack`, `silence` and `accept`. What has failed or has not come cannot be accepted."""
    incident, calendar, file = about.incident, about.calendar, about.path or "MONITOR.yaml"
    subjects, tomorrow = incident.subjects, calendar.local(now()).date() + timedelta(1)
    silence = ["silence", file, "--until", tomorrow.isoformat()]
    found = {"ack": ["ack", str(incident.id)], "silence": silence + [f"--subject={name}" for name in subjects]}
    if changed := [m for m in incident.members if m.role not in ("failure", "labels") and not m.awaited]:
        # What followed from the inputs has a new normal too. The classifier's cannot be told from the features'.
        named = dict.fromkeys(member.subject for member in changed if member.subject != ALL) or {ALL: None}
        accept = ["accept", file, "--from", calendar.label(max(member.since for member in changed))]
        found["accept"] = accept + [f"--feature={name}" for name in named]
    return {name: shlex.join(["drift", *words]) for name, words in found.items()}


def link(number: int) -> str:
    base = os.environ.get("DRIFT_BASE_URL", "").rstrip("/")
    return f"{base}/incidents/{number}" if base else f"drift incidents {number}"


def calendar_of(settings: dict[str, Any]) -> Calendar:
    return Calendar(settings.get("window", "day"), settings.get("timezone", "UTC"))
