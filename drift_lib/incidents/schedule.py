"""Which of a monitor's windows should have run, and by when, from the warehouse alone."""

from datetime import timedelta
from itertools import pairwise
from statistics import median
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter

from drift_lib.config.source import Ready
from drift_lib.model import Span
from drift_lib.warehouse import actions, evidence, monitors, references, tables
from drift_lib.windows import DAY, HOUR, SECONDS, Calendar

# Snapshots have no schedule but their own past. It is learned from the last few, or from four weeks if that is more.
RECENT_SNAPSHOTS = 15
RECENT_SECONDS = 28 * DAY
MOST_SNAPSHOTS = 1000  # that are read, which covers four weeks of hourly ones
LEAST_GAPS = 3
LEAST_SECONDS = 7 * DAY - HOUR  # only a whole week shows whether they skip weekends. Summer time may shorten it
LAST_TIME = evidence.END_OF_TIME - 1  # as an `until`, it leaves no window out. A replay gives an earlier one
_ADJACENT = 1.5  # usual lengths. Windows vary in length, but two that are further apart have another between them


def stride(connection: sa.Connection, monitor: int, calendar: Calendar, until: int = LAST_TIME) -> float:
    """The usual time from one window to the next, in seconds."""
    if calendar.unit != "snapshot":
        return SECONDS[calendar.unit]
    return median(_gaps(_snapshots(connection, monitor, until)[-RECENT_SNAPSHOTS:]) or [DAY])


def last_judged(connection: sa.Connection, monitor: int, until: int = LAST_TIME) -> int | None:
    layers = tables.layers.c
    query = sa.select(layers.window_start).filter_by(monitor_id=monitor).where(layers.severity.is_not(None))
    query = query.where(layers.window_start <= until)
    return connection.scalar(query.order_by(layers.window_start.desc()).limit(1))


def start(connection: sa.Connection, monitor: int, calendar: Calendar, first: int, first_on_schedule: int) -> None:
    """Record that windows are due from `first` on. Those before `first_on_schedule` only follow on from its history."""
    detail = {"from": calendar.label(first), "window": first, "first_on_schedule": first_on_schedule}
    actions.record(connection, monitor, "start", None, None, detail=detail)


def first_due(connection: sa.Connection, monitor: int) -> int | None:
    """Return the moment from which every window must be judged. What lies before it is history, and left to backfills.

    It is the first window that had run when the monitor had its first run on schedule, or else that run's own window.
    """
    if started := actions.in_force(connection, monitor, "start"):
        first: int | None = started.detail["window"]
    else:
        first = connection.scalar(sa.select(sa.func.min(tables.windows.c.window_start)).filter_by(monitor_id=monitor))
    if first is None:
        return None
    earlier_ends = (references.fitted_until(connection, monitor), monitors.get(connection, monitor).pruned_until)
    return max([first, *filter(None, earlier_ends)])


def missed(connection: sa.Connection, monitor: int, calendar: Calendar, before: int) -> list[int]:
    """Return the earlier windows that are due and have not run. Only their source knows which snapshots there are."""
    first = first_due(connection, monitor)
    if first is None or calendar.unit == "snapshot":
        return []
    ran = evidence.window_starts(connection, monitor, tables.windows.c.window_start.between(first, before - 1))
    windows = []
    for previous, following in pairwise([calendar.floor(first - 1), *ran, before]):
        if following - previous > _ADJACENT * SECONDS[calendar.unit]:
            windows += calendar.windows(Span(calendar.end(previous), following))
    return windows


def due_at(connection: sa.Connection, monitor: sa.Row[Any], until: int = LAST_TIME) -> int | None:
    """Return when the earliest window without a verdict should have one.

    None if the monitor is retired, has not run, or has had too few snapshots to tell.
    """
    window = last_judged(connection, monitor.id, until)
    if window is None or actions.is_retired(connection, monitor.id):
        return None
    calendar = monitors.calendar_of(monitor.settings)
    waiting = _waiting_seconds(monitor.settings)
    if calendar.unit != "snapshot":
        earliest = min(missed(connection, monitor.id, calendar, window), default=calendar.end(window))
        return int(calendar.end(earliest) + waiting + _grace(SECONDS[calendar.unit]))
    starts = _snapshots(connection, monitor.id, until)
    older = [start for start in starts[:-RECENT_SNAPSHOTS] if start >= window - RECENT_SECONDS]
    gaps = _gaps(older + starts[-RECENT_SNAPSHOTS:])
    if len(gaps) < LEAST_GAPS or sum(gaps) < LEAST_SECONDS:
        return None
    margin = max(_grace(median(gaps)), max(gaps) - median(gaps))
    return int(window + max(gaps) + waiting + margin)


def _snapshots(connection: sa.Connection, monitor: int, until: int) -> list[int]:
    """The times of those that have run, after those of the reference."""
    ran = evidence.latest_windows(connection, monitor, MOST_SNAPSHOTS, before=until + 1)
    summaries = connection.scalars(sa.select(tables.references.c.summary).filter_by(monitor_id=monitor))
    fitted_on = {start for summary in summaries for start in summary["last_windows"] if ran and start < ran[0]}
    return sorted({*ran, *fitted_on})


def _gaps(starts: list[int]) -> list[int]:
    return [after - before for before, after in pairwise(starts)]


def _waiting_seconds(settings: dict[str, Any]) -> float:
    """How long a run may wait for its data."""
    waits = [settings.get("delay", 0)]
    if "ready" in settings:
        waits.append(settings["ready"].get("timeout", Ready.model_fields["timeout"].default))
    return sum(TypeAdapter(timedelta).validate_python(wait).total_seconds() for wait in waits)


def _grace(stride: float) -> float:
    """Time for the run itself and its retries: a quarter of a window, from an hour to a day."""
    return min(max(stride / 4, HOUR), DAY)
