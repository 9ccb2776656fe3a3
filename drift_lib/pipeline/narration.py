"""Saying in a task's log what its step has found. Values of redacted columns were taken out before they got here."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence

from drift_lib import catalog
from drift_lib.catalog import LAYERS
from drift_lib.facts.incident import Incident
from drift_lib.incidents import messages
from drift_lib.job import Job
from drift_lib.measurements import Measured, Measurement
from drift_lib.model import RAISED, Status
from drift_lib.pipeline.due import Plan
from drift_lib.policy.policy import Policy
from drift_lib.render import wording
from drift_lib.render.renderer import Renderer
from drift_lib.render.statements import one_line
from drift_lib.render.wording import AGAINST
from drift_lib.series import Layer
from drift_lib.warehouse import actions, evidence, incidents, outbox, summaries, tables, verdicts
from drift_lib.warehouse.outbox import Message

MOST_WINDOWS = 10  # the latest of a long catch-up, which the log goes through one by one
MOST_FIGURES = 12  # of one window
LONGEST_LINE = 1000  # characters
_DRIFT_METRIC = "js_distance"  # the one figure that is logged of each column's distribution

log = logging.getLogger(__name__)


def plan(job: Job, work: Plan) -> None:
    if not work.windows and not work.unfinished:
        with job.warehouse.reading() as connection:
            is_retired = actions.is_retired(connection, job.monitor)
        _say("The monitor is retired, and its source has no new rows." if is_retired else "No window is due.")
    headings = {
        "To judge": work.windows,
        "Late, as `ready` has timed out": work.late,
        "Not complete yet": work.waiting,
        "Left unfinished by an earlier run": work.unfinished,
    }
    for heading, windows in headings.items():
        if windows:
            _say(f"{heading}: {_listed(job, windows)}.")


def profiles(job: Job, windows: Sequence[int]) -> None:
    latest = windows[-MOST_WINDOWS:]
    with job.warehouse.reading() as connection:
        stored = evidence.window_rows(connection, job.monitor, latest[0], latest[-1]) if latest else {}
    for window in latest:
        _say(f"{job.config.calendar.label(window)}: read {stored[window].row_count:,} rows.")


def measurements(job: Job, layer: Layer, measured: Sequence[Measured]) -> None:
    for each in measured[-MOST_WINDOWS:]:
        found = [measurement for part in each.parts.values() for measurement in part]
        provisional = ", provisional" if each.provisional else ""
        heading = f"{job.config.calendar.label(each.window)}: {wording.counted(len(found), 'measurement')}{provisional}"
        figures = [_figure(measurement) for measurement in _most_telling(layer, found)]
        _say(f"{layer}, {heading}. {_some(figures)}".rstrip())


def decision(job: Job, windows: Sequence[int], paged: Sequence[Incident], live: bool) -> None:
    policy = job.policy()
    with job.warehouse.reading() as connection:
        stored = summaries.statuses(connection, job.monitor, windows[0], windows[-1]) if windows else {}
    statuses = {window: stored[window] for window in windows if window in stored}
    if len(statuses) > MOST_WINDOWS:
        counts = ", ".join(f"{count} {status}" for status, count in Counter(statuses.values()).most_common())
        _say(f"Judged {_listed(job, windows)}: {counts}.")
    for window in _most_telling_windows(statuses):
        _verdict(job, policy, window, statuses[window])
    if not live:
        _say("A backfill opens no incident and notifies nobody.")
        return
    renderer = Renderer(policy.calendar, policy.redaction)
    with job.warehouse.reading() as connection:
        unresolved = incidents.unresolved(connection, job.monitor)
        told = {incident.id: outbox.messages(connection, incident_id=incident.id) for incident in unresolved}
        queued = outbox.messages(connection, monitor_id=job.monitor, state="queued")
    for incident in unresolved:
        pages_now = incident.id in {each.id for each in paged}
        why = _why_it_pages_or_not(policy, pages_now, told[incident.id])
        about = f"Incident {incident.id} is {incident.state}: {renderer.text(incident.headline)}."
        _say(f"{about} {why} See: {messages.link_to(incident.id)}")
    for message in queued:
        held = f", held until {policy.calendar.local(message.held_until):%Y-%m-%d %H:%M}" if message.held_until else ""
        _say(f"Queued for {message.channel} ({message.event}{held}): {message.title}")
    if not queued and not unresolved:
        _say(f"Nobody is notified: {_why_no_incident(policy)}.")


def _most_telling_windows(statuses: dict[int, Status]) -> list[int]:
    """Of many windows: the latest, and those in which things turned critical or failed."""
    if len(statuses) <= MOST_WINDOWS:
        return list(statuses)
    before = dict(zip(statuses, ["ok", *statuses.values()], strict=False))
    bad = [window for window, status in statuses.items() if status in ("critical", "error")]
    turned = [window for window in bad if before[window] != statuses[window]]
    return sorted({*turned[-MOST_WINDOWS:], max(statuses)})


def _verdict(job: Job, policy: Policy, window: int, status: Status) -> None:
    is_raised = tables.results.c.status.in_(RAISED)
    with job.warehouse.reading() as connection:
        raised = [
            finding
            for layer in policy.layers
            for _, finding in verdicts.findings(connection, job.monitor, layer, window, window, is_raised)
        ]
    _say(f"{policy.monitor} {policy.calendar.label(window)}: {status}.")
    raised.sort(key=lambda finding: (finding.status == "warning", not finding.series.slice.is_whole))
    shown = policy.redaction.apply(raised)
    lines = [f"  {each.status}, {each.series.layer}{AGAINST[each.baseline]}: {wording.change(each)}" for each in shown]
    for line in lines[:MOST_FIGURES]:
        _say(line)
    if len(lines) > MOST_FIGURES:
        _say(f"  And {len(lines) - MOST_FIGURES} more, which `drift explain` shows.")


def _why_it_pages_or_not(policy: Policy, pages_now: bool, told: list[Message]) -> str:
    if not told:
        return "Nobody is told, since no channel under `notify` takes its kind."
    if pages_now:
        return f"It has {told[-1].event} in this run, so it pages."
    since = f"{policy.calendar.local(told[-1].created_at):%Y-%m-%d %H:%M}"
    return f"It does not page again, since it has not got worse after its page of {since}."


def _why_no_incident(policy: Policy) -> str:
    if policy.is_silenced:
        return "the monitor is silenced"
    return "no incident is open. A warning opens none, and neither does a subject that is silenced or may not page"


def _most_telling(layer: Layer, found: Iterable[Measurement]) -> list[Measurement]:
    """Return figures of all rows: the largest distances first, and of the checks those that have found something."""
    whole = [each for each in found if each.value is not None and not each.series.slice.is_subgroup]
    if LAYERS[layer].checks_data:
        return sorted((each for each in whole if each.value), key=lambda each: each.series.subject.kind == "column")
    distances = [each for each in whole if each.series.metric == _DRIFT_METRIC]
    return sorted(distances, key=lambda each: -(each.value or 0)) or whole


def _figure(measurement: Measurement) -> str:
    series = measurement.series
    name = f"{series.metric_name} of {series.subject.name}" if series.subject.kind == "column" else series.metric_name
    unit = catalog.metric(series).unit
    figure = wording.amount(measurement.value, unit if unit in ("share", "auc") else "statistic")
    return f"{name}{wording.inside(series.slice)} = {figure}"


def _some(items: list[str]) -> str:
    more = f"; and {len(items) - MOST_FIGURES} more" if len(items) > MOST_FIGURES else ""
    return "; ".join(items[:MOST_FIGURES]) + more


def _listed(job: Job, windows: Sequence[int]) -> str:
    label = job.config.calendar.label
    if len(windows) > MOST_WINDOWS:
        return f"{len(windows)} windows from {label(windows[0])} to {label(windows[-1])}"
    return ", ".join(map(label, windows))


def _say(line: str) -> None:
    """A column's name or value cannot start a line of its own in the log."""
    log.info("%s", one_line(line, LONGEST_LINE))
