"""Chooses the windows that a DAG run judges. Times are Unix seconds, and a window is known by its start time."""

from typing import TypedDict

from drift_lib.config import MonitorConfig
from drift_lib.model import Span
from drift_lib.windows import HOUR, Calendar


class Run(TypedDict):
    """An Airflow DAG run as plain values. A manual run may have no logical date and no data interval."""

    kind: str  # "scheduled", "backfill", or "manual" for every other kind
    asked: int  # when the run was due or was triggered
    date: int | None  # the logical date
    start: int | None  # the start of the data interval
    end: int | None  # the end of the data interval
    window: str | None  # the DAG's `window` parameter
    own_dag: bool  # true in the monitor's own DAG, and false in a task group inside another DAG


def interval(run: Run, calendar: Calendar) -> Span | None:
    """Return the run's data interval, or None if it is missing or empty."""
    date = run["date"]
    if run["kind"] == "backfill" and run["own_dag"] and date is not None:
        # When a backfill takes over a manual run, Airflow keeps that run's interval, which ends at the logical date.
        # A backfill needs the interval that starts there, so it is built from the date.
        if calendar.unit == "snapshot":
            return Span(date, date + HOUR)  # The DAG of a snapshot monitor runs hourly.
        return calendar.bounds(date)
    if run["kind"] == "manual" and date is not None and (run["own_dag"] or date < (run["start"] or date)):
        # `airflow dags trigger -l DATE` works out the interval from the present time, and not from that date.
        return None
    start = run["start"]
    end = run["end"]
    if start is None or end is None or start >= end:
        return None
    return Span(start, end)


def on_the_grid(run: Run, config: MonitorConfig) -> list[int]:
    """Return the windows that a run judges, for a monitor whose windows are hours, days, weeks or months.

    They are the windows that end in the run's data interval. A run without an interval judges the last window that
    had ended by its logical date.
    """
    calendar = config.calendar
    run_date = run["asked"] if run["date"] is None else run["date"]
    last_ended = _last_window_ended_by(run_date, calendar)
    span = interval(run, calendar)
    windows = [last_ended]
    if span:
        windows = [window for window in calendar.windows(span) if calendar.end(window) <= span.end]
    if run["kind"] != "manual":
        return windows

    # Airflow's trigger form fills in the present time. Someone who triggers a run does not want to wait for `delay`
    # to pass, so a manual run takes only windows whose data is already complete.
    last_complete = last_complete_window(run, config)
    complete_windows = [window for window in windows if window <= last_complete]
    return complete_windows or [min(last_ended, last_complete)]


def last_complete_window(run: Run, config: MonitorConfig) -> int:
    return _last_window_ended_by(run["asked"] - int(config.delay.total_seconds()), config.calendar)


def _last_window_ended_by(moment: int, calendar: Calendar) -> int:
    current_window = calendar.floor(moment)
    return calendar.floor(current_window - 1)
