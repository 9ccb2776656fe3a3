"""Whole runs in one process: the steps of the DAG for a window, and a backfill for many."""

import logging
from collections.abc import Sequence

from drift_lib.catalog import LAYERS
from drift_lib.errors import DriftError, UserError
from drift_lib.job import Job
from drift_lib.pipeline import steps
from drift_lib.profile.profile import WindowProfile
from drift_lib.references import fitting
from drift_lib.series import Layer
from drift_lib.warehouse import evidence, tables

log = logging.getLogger(__name__)


def run(job: Job, windows: Sequence[int], as_of: int | None = None, late: bool = False, notify: bool = True) -> None:
    """A layer that fails does not stop the others. Its error is raised once all else is done."""
    failures: dict[Layer, Exception] = {}
    try:
        windows = steps.profile(job, windows, late)
    except Exception as error:
        if job.validities():  # a monitor that has never had a reference has no history to mark
            steps.decide(job, windows, notify, steps.plain(error))
            if notify and (unsent := _notify(job)):
                log.error("%s", unsent)
        raise
    for layer in job.config.active_layers:
        _attempt(job, layer, windows, as_of, None, failures)
    steps.decide(job, windows, notify)
    _raise(failures, _notify(job) if notify else None)


def backfill(job: Job, windows: Sequence[int], as_of: int | None = None) -> None:
    """Notifies nobody. After an interruption it does not read again the windows that it had measured."""
    fitting.ensure(job)
    layers = [layer for layer in job.config.active_layers if not LAYERS[layer].joins_labels]
    done = _measured_already(job, windows, layers)
    failures: dict[Layer, Exception] = {}
    count = len(done)
    job.progress("Profiling", count, len(windows))
    for profiles in steps.store_profiles(job, [window for window in windows if window not in done]):
        for layer in layers:
            _attempt(job, layer, [each.window for each in profiles], as_of, profiles, failures)
        count += len(profiles)
        job.progress("Profiling", count, len(windows))
    for layer in job.config.active_layers:
        if LAYERS[layer].joins_labels:
            _attempt(job, layer, windows, as_of, None, failures)
    steps.decide(job, windows, notify=False)
    _raise(failures)


def _measured_already(job: Job, windows: Sequence[int], layers: Sequence[Layer]) -> set[int]:
    """Windows that are measured and not judged, if neither their source nor the monitor has changed since."""
    actions = tables.actions
    succeeded = tables.layers.c.error.is_(None)
    with job.warehouse.reading() as connection:
        done = set(windows)
        for layer in layers:
            done &= set(evidence.layer_windows(connection, job.monitor, layer, succeeded, state=evidence.MEASURED))
        if not done or not layers:
            return set()
        stored = evidence.window_rows(connection, job.monitor, min(done), max(done))
        edits = actions.select().filter_by(monitor_id=job.monitor).where(actions.c.action.not_in(["ack", "silence"]))
        last_edit = max(row.acted_at for row in connection.execute(edits))
    current = sorted(window for window in done if stored[window].run_at >= last_edit and not stored[window].late)
    stamps = steps.stamps_of(job, current)
    return {window for window, stamp in zip(current, stamps, strict=True) if stamp == stored[window].stamp}


def _attempt(
    job: Job,
    layer: Layer,
    windows: Sequence[int],
    as_of: int | None,
    profiles: list[WindowProfile] | None,
    failures: dict[Layer, Exception],
) -> None:
    try:
        steps.measure(job, layer, windows, as_of, profiles)
    except Exception as error:
        if not isinstance(error, DriftError):
            log.exception("The %s layer failed.", layer)
        failures.setdefault(layer, error)


def _notify(job: Job) -> DriftError | None:
    """A run that could not page sends no heartbeat, so that someone hears of it all the same."""
    try:
        steps.deliver(job)
    except DriftError as error:
        return error
    steps.heartbeat(job)
    return None


def _raise(failures: dict[Layer, Exception], unsent: DriftError | None = None) -> None:
    if failures:
        kind = UserError if all(isinstance(error, UserError) for error in failures.values()) else DriftError
        message = " ".join(f"The {layer} layer failed: {steps.plain(error)}" for layer, error in failures.items())
        raise kind(f"{message} {unsent}" if unsent else message) from next(iter(failures.values()))
    if unsent:
        raise unsent
