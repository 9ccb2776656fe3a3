"""The steps of a run, in the order of the DAG. Each is safe to repeat, and only windows' keys pass between them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from urllib.parse import unquote

import sqlalchemy as sa

from drift_lib import redacting
from drift_lib.catalog import LAYERS
from drift_lib.errors import DriftError, UserError
from drift_lib.facts.incident import Incident
from drift_lib.job import Job
from drift_lib.measurements import Measured
from drift_lib.model import Span
from drift_lib.pipeline import judging, measuring, workers
from drift_lib.pipeline.history import first_whole
from drift_lib.pipeline.scanning import scan
from drift_lib.profile.profile import WindowProfile
from drift_lib.references import fitting, origins
from drift_lib.series import Layer
from drift_lib.warehouse import evidence, outbox, tables, verdicts
from drift_lib.windows import now

LATE_LOOKBACK = 31  # windows for which one that was late is tried again
_PARTITION_FOLDER = re.compile(r"(?<=[/\\])([^/\\=]+)=[^/\\]*(?=[/\\])")  # as in rows/country=NA/0.parquet


def due(job: Job, span: Span | None = None) -> list[int]:
    """The windows that a span overlaps. With none: the last complete one, or the snapshots that have not run."""
    calendar = job.config.calendar
    complete = now() - int(job.config.delay.total_seconds())
    if span is not None:
        return [window for window in origins.windows_in(job.engine, span) if calendar.end(window) <= complete]
    if calendar.unit != "snapshot":
        return [calendar.floor(calendar.floor(complete) - 1)]
    if latest := job.latest_windows():
        return job.engine.snapshots(Span(latest[0] + 1, complete))
    return job.engine.snapshots(Span(0, complete))[-1:]


def is_complete(job: Job, window: int) -> bool:
    """By the monitor's `ready.sql` or `ready.marker`, if it has one."""
    if not job.config.ready:
        return True
    from drift_lib.sources import readiness

    return readiness.is_complete(job.config, Span(window, job.config.calendar.end(window)))


def deadline(job: Job, window: int) -> int:
    """When to stop waiting for a window, and report that it is late."""
    config = job.config
    waiting = config.delay + config.ready.timeout if config.ready else config.delay
    return config.calendar.end(window) + int(waiting.total_seconds())


def profile(job: Job, windows: Sequence[int], late: bool = False, look_back: bool = True) -> list[int]:
    """Profile these windows, and earlier ones whose source has changed. Returns all that the layers should measure."""
    fitting.ensure(job)
    wanted = sorted({*windows, *(_changed(job, min(windows)) if look_back else ())})
    for _ in store_profiles(job, wanted, windows if late else ()):
        pass
    return wanted


def store_profiles(job: Job, windows: Sequence[int], late: Sequence[int] = ()) -> Iterator[list[WindowProfile]]:
    if windows and windows[0] < (pruned := first_whole(job)):
        raise UserError(f"Windows before {job.config.calendar.label(pruned)} were pruned, and cannot run again.")
    # Stamped before they are read, so that a change in between shows in the next run.
    stamps = dict(zip(windows, stamps_of(job, windows), strict=True))
    for profiles in scan(job, windows, late):
        with job.warehouse.writing(job.monitor) as connection:
            evidence.save_profiles(connection, job.monitor, profiles, [stamps[each.window] for each in profiles])
        yield profiles


def measure(
    job: Job,
    layer: Layer,
    windows: Sequence[int],
    as_of: int | None = None,
    profiles: list[WindowProfile] | None = None,
) -> None:
    """Run a layer and store what it found. If it fails, that is stored as its result and raised again."""
    with _recorded(job, layer, windows):
        if LAYERS[layer].joins_labels:
            from drift_lib.pipeline import labelling

            measured = labelling.measure(job, layer, windows, as_of)
        else:
            if profiles is None:
                with job.warehouse.reading() as connection:
                    stored = evidence.load_profiles(connection, job.monitor, windows)
                profiles = [stored[window] for window in windows]
            measured = measuring.measure(job, layer, profiles)
    with job.warehouse.writing(job.monitor) as connection:
        evidence.save_measured(connection, job.monitor, layer, job.redaction.apply(measured))


def decide(job: Job, windows: Sequence[int], notify: bool, failure: str | None = None) -> list[Incident]:
    """Judge all that has been measured. A layer with no result for these windows has failed.

    With `notify`, the same transaction updates incidents and queues messages. Returns those it opened or escalated.
    """
    redacting.try_to_enforce(job)
    with job.warehouse.writing(job.monitor) as connection:
        if windows:
            evidence.add_unread_windows(connection, job.monitor, windows)
            for layer in set(LAYERS) - set(job.config.active_layers):
                verdicts.forget(connection, job.monitor, layer, windows)
        layers = job.config.active_layers
        finished = [layer for layer in layers if not _mark_unfinished(job, connection, layer, windows, failure)]
        with workers.started(job, connection, finished) as elsewhere:
            order = sorted(layers, key=lambda layer: layer in elsewhere)
            rejudged = {layer: judging.judge(job, connection, layer, elsewhere.get(layer)) for layer in order}
        return _update_incidents(job, connection, windows, rejudged) if notify else []


def _update_incidents(
    job: Job, connection: sa.Connection, windows: Sequence[int], rejudged: dict[Layer, judging.Rejudged]
) -> list[Incident]:
    from drift_lib.incidents import lifecycle
    from drift_lib.incidents.context import IncidentContext

    layers = job.config.active_layers
    new_pages = [page for layer in layers for page in rejudged[layer].new_pages]
    labelled = [window for layer in layers if LAYERS[layer].joins_labels for window in rejudged[layer].remeasured]
    context = IncidentContext(connection, job.monitor, job.policy(), job.reference, windows, labelled)
    return lifecycle.reconcile(context, new_pages)


def has_messages(job: Job) -> bool:
    """Whether `deliver` has anything to send now."""
    monitor = job.monitor
    with job.warehouse.reading() as connection:
        return bool(outbox.due(connection, monitor))


def held_until(job: Job) -> int | None:
    """When the first message that waits for its channel's hours may be sent. `deliver` should run again then."""
    monitor = job.monitor
    with job.warehouse.reading() as connection:
        queued = outbox.messages(connection, monitor_id=monitor, state="queued")
    return min((each.held_until for each in queued if each.held_until and each.held_until > now()), default=None)


def deliver(job: Job) -> int:
    """Send what is due, and tell how many messages went. A channel that failed is raised once all were tried."""
    from drift_lib.delivery import sending

    if not has_messages(job):
        return 0
    redacting.try_to_enforce(job)
    return sending.deliver(job.warehouse, job.monitor, job.policy(), job.path)


def heartbeat(job: Job) -> None:
    """Fetch the monitor's `heartbeat`, if it has one. A failure is only logged: that service will notice it."""
    if job.config.heartbeat:
        from drift_lib.delivery import sending

        sending.heartbeat(job.config.heartbeat)


def stamps_of(job: Job, windows: Sequence[int]) -> list[str | None]:
    return job.engine.stamps([Span(window, job.config.calendar.end(window)) for window in windows]) if windows else []


def plain(error: Exception) -> str:
    """An error as it may be stored and sent. Only this package's own messages are known to hold no secret or value."""
    return str(error) if isinstance(error, DriftError) else f"{type(error).__name__}. The run's log has the details."


def _without_folder_values(job: Job, message: str) -> str:
    """The path of a file that cannot be read may spell out a value of a redacted column."""

    def shown(folder: re.Match[str]) -> str:
        return f"{folder[1]}=(withheld)" if job.redaction.covers(unquote(folder[1])) else folder[0]

    return _PARTITION_FOLDER.sub(shown, message)


@contextmanager
def _recorded(job: Job, layer: Layer, windows: Sequence[int]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        with job.warehouse.writing(job.monitor) as connection:
            failed = [Measured(window, error=_without_folder_values(job, plain(error))) for window in windows]
            evidence.save_measured(connection, job.monitor, layer, failed)
        raise


def _mark_unfinished(
    job: Job, connection: sa.Connection, layer: Layer, windows: Sequence[int], why: str | None
) -> bool:
    """Store a failure for the windows that the layer has no fresh result for, and tell whether there are any."""
    if not windows:
        return False
    column = tables.layers.c
    fresh = column.window_start.between(min(windows), max(windows)) & (column.state != evidence.STALE)
    missing = sorted(set(windows) - set(evidence.layer_windows(connection, job.monitor, layer, fresh)))
    why = _without_folder_values(job, why) if why else "The layer did not finish. Its task's log tells why."
    evidence.save_measured(connection, job.monitor, layer, [Measured(each, error=why) for each in missing])
    return bool(missing)


def _changed(job: Job, before: int) -> list[int]:
    """Earlier windows to profile again: those within `lookback` that have changed, and late ones that are complete."""
    lookback = job.config.lookback
    with job.warehouse.reading() as connection:
        starts = evidence.latest_windows(connection, job.monitor, max(lookback, LATE_LOOKBACK), before)
        stored = evidence.window_rows(connection, job.monitor, starts[0], starts[-1]) if starts else {}
    recent = [window for window in starts[-lookback:] if lookback and not stored[window].late]
    stamps = zip(recent, stamps_of(job, recent), strict=True)
    changed = [window for window, stamp in stamps if stamp is None or stamp != stored[window].stamp]
    changed += [window for window in starts if stored[window].late and is_complete(job, window)]
    first = first_whole(job)
    return [window for window in changed if window >= first]
