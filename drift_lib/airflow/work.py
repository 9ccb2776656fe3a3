"""What the tasks do. Nothing here imports Airflow, and all that goes in and out is JSON, so it can run elsewhere."""

import json
import logging
import sys
from collections.abc import Callable
from math import ceil
from pathlib import Path
from typing import Any

from drift_lib import ownership, retrying
from drift_lib.airflow.choice import Run, interval, last_complete_window, on_the_grid
from drift_lib.errors import DriftError, NoSuchWindow, UserError
from drift_lib.incidents.outages import Outage
from drift_lib.job import Job
from drift_lib.model import Span
from drift_lib.monitor import Monitor
from drift_lib.pipeline import deciding, due, layer_runs, narration, notifying, outages, profiling, reach
from drift_lib.references import fitting
from drift_lib.series import Layer
from drift_lib.warehouse import outbox
from drift_lib.warehouse.connection import configured_url
from drift_lib.windows import HOUR, SECONDS, now

_SHORTEST_RESCHEDULE = 10  # seconds. Airflow needs several to start a task again
log = logging.getLogger("drift_lib.airflow.work")  # and not `__name__`, which is "__main__" under DRIFT_PYTHON


def perform(step: str, path: str, remote: bool, arguments: dict[str, Any]) -> Any:
    if step in _REPORTS:
        return _REPORTS[step](path, remote, **arguments)
    job = Monitor(path, _warehouse_url(remote)).job()
    try:
        ownership.claim(job)
        return _STEPS[step](job, **arguments)
    finally:
        job.warehouse.close()


def wait(job: Job, run: Run, updated: int | None) -> dict[str, Any]:
    """Return the run's plan, or else how long to wait for its data. `updated` is the time of `ready.asset`."""
    config = job.config
    own = windows_of(job, run)
    if own and (seconds := config.calendar.end(own[-1]) + int(config.delay.total_seconds()) - now()) > 0:
        return {"seconds": seconds, "poll": False}
    if run["kind"] == "backfill":  # History is taken as it is, as `drift backfill` takes it.
        fitting.refuse_other_windows(job)
        windows = due.without_awaited(job, reach.near_the_data(job, own))
        return {"windows": windows, "late": [], "unfinished": [], "outage": None}

    asked = _with_missed(job, run, own)
    plan = due.plan(job, asked.windows, updated)
    if awaited := set(plan.waiting) & set(own):
        return {"seconds": max(due.deadline(job, min(awaited)) - now(), 1), "poll": True}
    narration.plan(job, plan)
    return {"windows": plan.windows, "late": plan.late, "unfinished": plan.unfinished, "outage": _plain(asked.outage)}


def profile(job: Job, run: Run, windows: list[int], late: list[int]) -> dict[str, Any]:
    is_backfill = run["kind"] == "backfill"
    profiled = profiling.profile(
        job, windows, late, look_back=not is_backfill, named=is_backfill or bool(run["window"])
    )
    narration.profiles(job, profiled.windows)
    return {"windows": profiled.windows, "unread": profiled.unread, "outage": _plain(profiled.outage)}


def measure(job: Job, run: Run, layer: Layer, windows: list[int]) -> None:
    measured = layer_runs.measure(job, layer, windows)
    if run["kind"] != "backfill":
        measured = layer_runs.measure_where_failed(job, layer, windows[-1]) + measured
    narration.measurements(job, layer, measured)


def decide(job: Job, run: Run, windows: list[int] | None, outage: dict[str, Any] | None) -> dict[str, Any]:
    """`windows` is None if the run failed before it had chosen them. `outage` has the fields of an `Outage`."""
    live = run["kind"] != "backfill"
    if windows is None:
        windows = _intended_windows(job, run)
    failure = None
    if outage:
        failure = Outage(**outage)._replace(error=outages.without_folder_values(job.config, outage["error"]))
    on_schedule = not run["window"] and (run["kind"] == "scheduled" or not run["own_dag"] or run["date"] is None)
    paged = deciding.decide(job, windows, live, failure, on_schedule)
    narration.decision(job, windows, paged, live)
    return {
        "messages": live and (notifying.has_messages(job) or _held_for(job, run) is not None),
        "incidents": [incident.id for incident in paged],
    }


def conclude(job: Job, run: Run, deliver: bool) -> int | None:
    """Return the seconds after which it should run again, for a channel that is down or for a channel's hours."""
    from drift_lib.delivery.sending import ChannelDown

    try:
        if deliver:
            notifying.deliver(job)
    except ChannelDown as error:
        if (seconds := _until_next_try(job, run)) is None:
            raise
        log.warning("%s Trying again in %d seconds.", error, seconds)
        return seconds
    notifying.heartbeat(job)
    seconds = _held_for(job, run) if deliver else None
    if seconds:
        log.info("A message waits for its channel's hours, which begin in %d seconds.", seconds)
    return seconds


def report_failure(path: str, remote: bool, error: str) -> None:
    """Tell the monitor's channels that `decide` has failed for good, so that nothing else of this run will."""
    try:
        config = Monitor(path).config
    except UserError:
        outages.report_broken_file(path, error, _warehouse_url(remote))
        return None
    outage = Outage(outages.without_folder_values(config, error), may_pass=False)
    try:
        job = Monitor(path, _warehouse_url(remote)).job()
    except DriftError:
        return outages.report_unrecorded(config, str(Path(path).resolve()), outage)
    outages.report(job, outage)


def report_broken_file(path: str, remote: bool, error: str) -> int | None:
    """Return the seconds after which it should run again, for a channel that is down."""
    unsent = outages.report_broken_file(path, error, _warehouse_url(remote), patience=0)
    return _pause_for(unsent) if unsent else None


def windows_of(job: Job, run: Run) -> list[int]:
    """Return the windows that a run is for, without those that it only makes up for."""
    calendar = job.config.calendar
    if run["window"]:
        try:
            span = calendar.span(run["window"])
        except UserError as error:
            raise NoSuchWindow(str(error)) from None
        return due.requested(job, span)
    if calendar.unit != "snapshot":
        return on_the_grid(run, job.config)
    if run["kind"] == "backfill" and (hour := interval(run, calendar)):
        return due.complete_windows(job, hour)
    new = due.outstanding(job).windows
    # The job before a task group stamps its rows after the run's date.
    if run["kind"] == "scheduled" or (new and not run["own_dag"]):
        return new
    until = run["asked"] if run["date"] is None else run["date"]
    return [window for window in new if window <= until] or due.complete_windows(job, Span(0, until + 1))[-1:]


def _plain(outage: Outage | None) -> dict[str, Any] | None:
    return outage._asdict() if outage else None


def _warehouse_url(remote: bool) -> str:
    url = configured_url()
    if remote and url.startswith("sqlite"):
        raise UserError(
            "The warehouse is a SQLite file, and under this executor each worker would write its own."
            " Set DRIFT_WAREHOUSE_URL or DRIFT_WAREHOUSE_CONNECTION to a PostgreSQL database."
        )
    return url


def _with_missed(job: Job, run: Run, own: list[int]) -> due.Due:
    """Airflow gives a window no run while it is down or the DAG is paused, so the next run makes up for that."""
    calendar = job.config.calendar
    if run["window"] or calendar.unit == "snapshot" or not own:
        return due.Due(own)
    if run["kind"] == "manual" and own[-1] < last_complete_window(run, job.config):
        own = due.requested(job, Span(own[0], calendar.end(own[-1])))  # Someone has typed a date, and may have slipped.
    return due.outstanding(job, own)


def _intended_windows(job: Job, run: Run) -> list[int]:
    """Return the windows to mark as failed. If the source is needed to tell which they are, there are none."""
    try:
        fitting.refuse_other_windows(job)
        return reach.near_the_data(job, windows_of(job, run))
    except DriftError:
        return []


def _until_next_try(job: Job, run: Run) -> int | None:
    """Return the seconds until a channel that is down is tried again, or None if this run has tried for long enough."""
    # A DAG has only a few runs at a time, so this one makes way for the next, which takes over its messages.
    next_run = run["asked"] + job.config.delay.total_seconds() + max(SECONDS[job.config.window], HOUR)
    if run["kind"] == "scheduled" and run["own_dag"] and now() >= next_run:
        return None
    with job.warehouse.reading() as connection:
        return _pause_for(outbox.due(connection, job.monitor))


def _pause_for(unsent: list[outbox.Message]) -> int | None:
    since = max((max(message.created_at, message.held_until or 0) for message in unsent), default=now())
    pause = retrying.next_pause(now() - since, retrying.patience(retrying.DAG_CHANNEL_PATIENCE))
    return None if pause is None else max(ceil(pause), _SHORTEST_RESCHEDULE)


def _held_for(job: Job, run: Run) -> int | None:
    """Seconds until a held message may go, if that is before the next run. Nightly runs would never send it."""
    calendar = job.config.calendar
    delay = int(job.config.delay.total_seconds())
    if run["kind"] != "scheduled" or not run["own_dag"] or (until := notifying.held_until(job)) is None:
        return None
    following = calendar.end(calendar.floor(now() - delay)) + delay
    return max(until - now(), 1) if until < following else None


_STEPS: dict[str, Callable[..., Any]] = {step.__name__: step for step in (wait, profile, measure, decide, conclude)}
# These must work without a monitor that loads, or without its warehouse.
_REPORTS: dict[str, Callable[..., Any]] = {step.__name__: step for step in (report_failure, report_broken_file)}

if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("drift_lib").setLevel(logging.INFO)
    try:
        reply = {"result": perform(**json.loads(sys.argv[1]))}
    except DriftError as error:
        reply = {"error": str(error), "classes": [each.__name__ for each in type(error).__mro__]}
    Path(sys.argv[2]).write_text(json.dumps(reply))
