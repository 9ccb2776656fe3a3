"""What the tasks do. Nothing here imports Airflow, and all that goes in and out is JSON, so it can run elsewhere."""

import json
import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from drift_lib.airflow.choice import Run, interval, on_the_grid
from drift_lib.errors import DriftError, UserError
from drift_lib.job import Job
from drift_lib.model import Span
from drift_lib.monitor import Monitor
from drift_lib.pipeline import steps
from drift_lib.series import Layer
from drift_lib.warehouse import evidence
from drift_lib.warehouse.connection import configured_url
from drift_lib.windows import now

MOST_MISSED = 48  # windows that a scheduled run makes up for; a longer gap is for a backfill
_NOT_PROFILED = "The window could not be read. The log of the task `profile` or `wait_for_data` tells why."
log = logging.getLogger(__name__)


def perform(step: str, path: str, remote: bool, arguments: dict[str, Any]) -> Any:
    url = configured_url()
    if remote and url.startswith("sqlite"):
        raise UserError(
            "The warehouse is a SQLite file, and under this executor each worker would write its own."
            " Set DRIFT_WAREHOUSE_URL or DRIFT_WAREHOUSE_CONNECTION to a PostgreSQL database."
        )
    job = Monitor(path, url).job()
    try:
        return _STEPS[step](job, **arguments)
    finally:
        job.warehouse.close()


def wait(job: Job, run: Run, updated: int | None) -> dict[str, Any]:
    """The run's windows and whether they are late, or else how long to wait. `updated` is of `ready.asset`."""
    config = job.config
    windows = windows_of(job, run)
    if not windows:
        return {"windows": [], "late": False}
    end = config.calendar.end(windows[-1])
    if (seconds := end + int(config.delay.total_seconds()) - now()) > 0:
        return {"seconds": seconds, "poll": False}
    # History is taken as it is, as `drift backfill` takes it.
    complete = run["kind"] == "backfill" or (
        (updated is None or updated >= end) and all(steps.is_complete(job, window) for window in windows)
    )
    if not complete and (seconds := steps.deadline(job, windows[-1]) - now()) > 0:
        return {"seconds": seconds, "poll": True}
    missed = _missed(job, windows[0]) if complete and run["kind"] == "scheduled" and run["own_dag"] else []
    return {"windows": missed + windows, "late": not complete}


def profile(job: Job, run: Run, windows: list[int], late: bool) -> list[int]:
    log.info("Profiling %s%s.", ", ".join(map(job.config.calendar.label, windows)), ", which is late" if late else "")
    return steps.profile(job, windows, late, look_back=run["kind"] != "backfill")


def measure(job: Job, layer: Layer, windows: list[int]) -> None:
    steps.measure(job, layer, windows)


def decide(job: Job, run: Run, windows: list[int] | None, profiled: bool) -> dict[str, Any]:
    """`windows` is None when waiting for them failed."""
    live = run["kind"] != "backfill"
    if not job.validities():  # a monitor that has never had a reference has no history to mark
        return {"messages": False, "incidents": []}
    windows = windows_of(job, run) if windows is None else windows
    raised = steps.decide(job, windows, live, None if profiled else _NOT_PROFILED)
    return {
        "messages": live and (steps.has_messages(job) or _held_for(job, run) is not None),
        "incidents": [incident.id for incident in raised],
    }


def conclude(job: Job, run: Run, deliver: bool) -> int | None:
    """Returns the seconds after which it should run again, for a message that waits for its channel's hours."""
    if deliver:
        steps.deliver(job)
    steps.heartbeat(job)
    return _held_for(job, run) if deliver else None


def windows_of(job: Job, run: Run) -> list[int]:
    calendar = job.config.calendar
    if run["window"]:
        if windows := steps.due(job, calendar.span(run["window"])):
            return windows
        raise UserError(f"{run['window']} is in no complete window. Give an earlier `window`.")
    if calendar.unit != "snapshot":
        return on_the_grid(run, job.config)
    if run["kind"] == "backfill" and (span := interval(run, calendar)):
        return steps.due(job, span)
    new = steps.due(job)
    # The job before a task group stamps its rows after the run's date.
    if run["kind"] == "scheduled" or (new and not run["own_dag"]):
        return new
    until = run["asked"] if run["date"] is None else run["date"]
    return [window for window in new if window <= until] or steps.due(job, Span(0, until + 1))[-1:]


def _missed(job: Job, before: int) -> list[int]:
    """Complete windows since the last that ran. Airflow gives none a run while it is down or the DAG is paused."""
    calendar = job.config.calendar
    with job.warehouse.reading() as connection:
        latest = evidence.latest_windows(connection, job.monitor, before=before)
    if not latest or calendar.unit == "snapshot":
        return []
    gap = calendar.windows(Span(calendar.end(latest[-1]), before))
    return [window for window in gap if steps.is_complete(job, window)] if len(gap) <= MOST_MISSED else []


def _held_for(job: Job, run: Run) -> int | None:
    """Seconds until a held message may go, if that is before the next run. Nightly runs would never send it."""
    calendar = job.config.calendar
    delay = int(job.config.delay.total_seconds())
    if run["kind"] != "scheduled" or not run["own_dag"] or (until := steps.held_until(job)) is None:
        return None
    following = calendar.end(calendar.floor(now() - delay)) + delay
    return max(until - now(), 1) if until < following else None


_STEPS: dict[str, Callable[..., Any]] = {step.__name__: step for step in (wait, profile, measure, decide, conclude)}

if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    log.setLevel(logging.INFO)
    try:
        reply = {"result": perform(**json.loads(sys.argv[1]))}
    except DriftError as error:
        reply = {"error": str(error), "mistake": isinstance(error, UserError)}
    Path(sys.argv[2]).write_text(json.dumps(reply))
