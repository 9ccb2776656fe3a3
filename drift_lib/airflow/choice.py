"""Which windows a DAG run judges."""

from typing import TypedDict

from drift_lib.config import MonitorConfig
from drift_lib.model import Span
from drift_lib.windows import HOUR, Calendar


class Run(TypedDict):
    """A DAG run as plain values. A manual run may have no date and no data interval."""

    kind: str  # scheduled, backfill, or manual for all others
    asked: int  # when it was due or was triggered
    date: int | None
    start: int | None
    end: int | None
    window: str | None  # the DAG's parameter
    own_dag: bool  # and not a task group


def interval(run: Run, calendar: Calendar) -> Span | None:
    """The run's data interval, unless it is empty."""
    date, start, end = run["date"], run["start"], run["end"]
    if run["kind"] == "backfill" and run["own_dag"] and date is not None:
        # A backfill that takes over a manual run keeps that run's interval, which ends at the date.
        return Span(date, date + HOUR if calendar.unit == "snapshot" else calendar.end(date))
    return Span(start, end) if start is not None and end is not None and start < end else None


def on_the_grid(run: Run, config: MonitorConfig) -> list[int]:
    """The windows that end in the run's interval, or the last that had ended by its date. Not for snapshots."""
    calendar = config.calendar

    def ended_by(moment: int) -> int:
        return calendar.floor(calendar.floor(moment) - 1)

    last, span = ended_by(run["asked"] if run["date"] is None else run["date"]), interval(run, calendar)
    windows = [each for each in calendar.windows(span) if calendar.end(each) <= span.end] if span else [last]
    if run["kind"] != "manual":
        return windows
    # Airflow's form fills in the present time, and whoever presses the button does not mean to wait out `delay`.
    complete = ended_by(run["asked"] - int(config.delay.total_seconds()))
    return [each for each in windows if each <= complete] or [min(last, complete)]
