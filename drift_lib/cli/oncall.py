"""`drift status`, `incidents`, `ack`, `silence` and `deliver`."""

from typing import TYPE_CHECKING, Annotated

import typer

from drift_lib import wording
from drift_lib.cli.terminal import By, FailOn, MonitorFile, Why, fail_on, opened, say, table
from drift_lib.model import worst

if TYPE_CHECKING:
    from drift_lib.incidents.reading import Dossier
    from drift_lib.incidents.status import MonitorStatus
    from drift_lib.warehouse.incidents import Incident
    from drift_lib.warehouse.outbox import Message
    from drift_lib.windows import Calendar

Name = Annotated[str | None, typer.Option("--monitor", metavar="NAME", help="Only this monitor.")]


def status(monitor: Name = None, threshold: FailOn = None) -> None:
    """Show each monitor's last window, open incidents, unsent messages, and whether it is overdue.

    Under --fail-on, an open incident and an overdue monitor count as critical.

    Example: drift status
    """
    found = _monitors(monitor)
    if not found:
        say("The warehouse has no monitor yet. Run `drift backfill` first.")
        return
    rows = [
        (
            each.name,
            "none" if each.window is None else each.calendar.label(each.window),
            each.status or "",
            *_notes(each),
        )
        for each in found
    ]
    table(["monitor", "last window", "status", "incidents", "notes"], rows)
    if unresolved := [incident for each in found for incident in each.incidents]:
        say()
        _list(unresolved, found)
    fail_on(threshold, worst(*("critical" if e.overdue or e.incidents else e.status or "ok" for e in found)))


def incidents(
    number: Annotated[int | None, typer.Argument(metavar="[ID]", help="Show this one in full.")] = None,
    monitor: Name = None,
    limit: Annotated[int, typer.Option(min=1, help="The most to list.")] = 50,
) -> None:
    """List incidents, the open ones first, or show one's diagnosis and time line.

    Example: drift incidents 12
    """
    from drift_lib.incidents import reading
    from drift_lib.warehouse import Warehouse

    with Warehouse(create=False).reading() as connection:
        if number is not None:
            return _show(reading.dossier(connection, number))
        found = reading.list_incidents(connection, monitor, limit=limit)
    monitors = _monitors(monitor)
    if found:
        _list(found, monitors)
    else:
        say("There are no incidents. Only `drift run` and the DAG open them, and never a backfill.")


def ack(number: Annotated[int, typer.Argument(metavar="ID")], by: By = None, why: Why = None) -> None:
    """Say that you have an incident in hand. It still pages if it gets worse.

    Example: drift ack 12 --why "asked the payments team"
    """
    from drift_lib.incidents.acting import acknowledge
    from drift_lib.warehouse import Warehouse

    incident = acknowledge(Warehouse(create=False), number, by, why)
    say(f"Incident {number} is acknowledged by {incident.acknowledged_by}.")


def silence(
    monitor: MonitorFile,
    until: Annotated[
        str, typer.Option(metavar="DATE", help="A date (inclusive), a time, a duration such as 4h, or `now` to end it.")
    ],
    subjects: Annotated[
        list[str] | None, typer.Option("--subject", help="A column, row_count, model or all. Default: the monitor.")
    ] = None,
    by: By = None,
    why: Why = None,
) -> None:
    """Open no incident until a date. What is still wrong then is announced.

    Example: drift silence fraud.yaml --until 2025-05-01 --subject amount --why "migration"
    """
    with opened(monitor) as opening:
        end = opening.silence(until, subjects or (), by, why)
    what = f"{', '.join(subjects)} of {opening.config.name}" if subjects else opening.config.name
    say(f"The silence on {what} ends at {end:%Y-%m-%d %H:%M %Z}.")


def deliver(monitor: MonitorFile) -> None:
    """Send the messages that waited for a channel's hours, or for it to work again. Judges nothing.

    Example: drift deliver fraud.yaml
    """
    with opened(monitor) as opening:
        count = opening.deliver()
    say(f"Sent {wording.counted(count, 'message')}.")


def _monitors(name: str | None) -> "list[MonitorStatus]":
    from drift_lib.errors import UserError, suggestion
    from drift_lib.incidents.status import statuses
    from drift_lib.warehouse import Warehouse

    with Warehouse(create=False).reading() as connection:
        found = statuses(connection)
    names = [each.name for each in found]
    if name is not None and name not in names:
        raise UserError(f"The warehouse has no monitor {name!r}.{suggestion(name, names)}")
    return [each for each in found if name in (None, each.name)]


def _clock(calendar: "Calendar", moment: int) -> str:
    return f"{calendar.local(moment):%Y-%m-%d %H:%M}"


def _notes(each: "MonitorStatus") -> tuple[int, str]:
    notes = [f"overdue since {_clock(each.calendar, each.due_at)}"] if each.due_at and each.overdue else []
    notes += [f"{name or 'monitor'} silenced until {_clock(each.calendar, end)}" for name, end in each.silences.items()]
    for channel in dict.fromkeys(message.channel for message in each.queued):
        queue = [message for message in each.queued if message.channel == channel]
        first = max(queue, key=lambda message: message.attempts)
        notes.append(f"{len(queue)} for {channel} {_fate(each.calendar, first)}")
    return len(each.incidents), "; ".join(notes)


def _fate(calendar: "Calendar", message: "Message") -> str:
    if message.sent_at:
        return f"sent {_clock(calendar, message.sent_at)}"
    if message.state == "orphaned":
        return "unsent, as the channel was removed"
    if message.error:
        return f"{message.state} ({message.error})"
    return f"held until {_clock(calendar, message.held_until)}" if message.held_until else "queued"


def _list(found: "list[Incident]", monitors: "list[MonitorStatus]") -> None:
    from drift_lib.incidents.messages import headline

    label = {each.name: each.calendar.label for each in monitors}
    rows = [(i.id, i.monitor, i.state, label[i.monitor](i.since), i.diagnosis.step, headline(i)) for i in found]
    table(["id", "monitor", "state", "since", "next step", "incident"], rows)


def _show(about: "Dossier") -> None:
    from drift_lib.incidents.messages import headline
    from drift_lib.incidents.reading import commands

    incident, calendar = about.incident, about.calendar
    state = f"{incident.state} ({incident.resolution})" if incident.resolution else incident.state
    say(f"Incident {incident.id} of {incident.monitor}: {state}")
    say(f"{headline(incident)}, since {calendar.label(incident.since)}")
    say(f"Next: {incident.diagnosis.step}. {incident.diagnosis.advice}")
    for key in ("owner", "runbook"):
        if key in about.settings:
            say(f"{key.capitalize()}: {about.settings[key]}")
    parts = {
        answer.question: answer.lines
        + list(dict.fromkeys(f"{calendar.label(w)}  {wording.change(finding)}" for w, _, finding in answer.evidence))
        for answer in incident.diagnosis.answers
    }
    parts["Time line"] = [f"{_clock(calendar, each.happened_at)}  {each.event}: {each.text}" for each in about.events]
    parts["Messages"] = [f"{each.event} to {each.channel}: {_fate(calendar, each)}" for each in about.messages]
    parts["Messages"] = parts["Messages"] or ["Nobody was told: no channel under `notify` takes its kind."]
    parts["Commands"] = [] if incident.state == "resolved" else list(commands(about).values())
    for heading, lines in parts.items():
        if lines:
            say()
            say(heading)
        for line in lines:
            say(f"  {line}")


COMMANDS = (status, incidents, ack, silence, deliver)
