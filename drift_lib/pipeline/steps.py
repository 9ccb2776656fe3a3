"""The steps of a run, in the order of the DAG. Each is safe to repeat, and only windows' keys pass between them."""

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

import sqlalchemy as sa

from drift_lib import redacting
from drift_lib.catalog import LAYERS
from drift_lib.config.base import expand
from drift_lib.config.notify import named
from drift_lib.errors import DriftError, NoSuchWindow, UserError
from drift_lib.facts.incident import Incident
from drift_lib.incidents import schedule
from drift_lib.incidents.outages import Outage
from drift_lib.job import Job
from drift_lib.measurements import Measured
from drift_lib.model import Span
from drift_lib.pipeline import judging, measuring, workers
from drift_lib.pipeline.history import first_whole
from drift_lib.pipeline.outages import plain
from drift_lib.pipeline.scanning import scan
from drift_lib.profile.profile import WindowProfile
from drift_lib.references import fitting
from drift_lib.series import Layer
from drift_lib.warehouse import actions, evidence, outbox, tables, verdicts
from drift_lib.windows import now

EMPTY_LOOKBACK = 31  # windows. Those of them that have had no rows since the last that had some are read again

log = logging.getLogger(__name__)


class Profiled(NamedTuple):
    windows: list[int]  # for the layers to measure
    unread: list[int]  # earlier ones whose rows cannot be read
    outage: Outage | None  # why not


def profile(
    job: Job, windows: Sequence[int], late: Collection[int] = (), look_back: bool = True, named: bool = True
) -> Profiled:
    """Profile these windows, and earlier ones whose source has changed. `named` tells that someone asked for these.

    A window that nobody asked for keeps its results if its rows have gone, since a source may keep only a few days.
    """
    fitting.ensure(job)
    wanted = sorted({*windows, *(_changed(job, max(windows)) if look_back and windows else ())})
    with job.warehouse.reading() as connection:
        had_rows = set(evidence.window_starts(connection, job.monitor, evidence.HAS_ROWS))
    protected = had_rows - set(windows) if named else had_rows
    stored: set[int] = set()

    def read(some: list[int]) -> None:
        for profiles in store_profiles(job, some, late, protected):
            stored.update(each.window for each in profiles)

    errors = _read_around_errors(read, wanted, needed=wanted[-1:])
    if not errors:
        return Profiled(sorted(stored), [], None)
    first = min(errors)
    error = f"{job.config.calendar.label(first)}: {plain(job.config, errors[first])}"
    outage = Outage(error, may_pass=not isinstance(errors[first], UserError), is_partial=True)
    return Profiled(sorted(stored - errors.keys()), sorted(errors), outage)


def store_profiles(
    job: Job, windows: Sequence[int], late: Collection[int] = (), protected: Collection[int] = ()
) -> Iterator[list[WindowProfile]]:
    """Yield the profiles that were stored. An empty one does not replace that of a `protected` window."""
    if windows and windows[0] < (pruned := first_whole(job)):
        raise NoSuchWindow(f"Windows before {job.config.calendar.label(pruned)} were pruned, and cannot run again.")
    # Stamped before they are read, so that a change in between shows in the next run.
    stamps = dict(zip(windows, stamps_of(job, windows), strict=True))
    for scanned in scan(job, windows, late):
        profiles = [each for each in scanned if each.rows or each.window not in protected]
        with job.warehouse.writing(job.monitor) as connection:
            evidence.save_profiles(connection, job.monitor, profiles, [stamps[each.window] for each in profiles])
        yield profiles


def measure(
    job: Job,
    layer: Layer,
    windows: Sequence[int],
    as_of: int | None = None,
    profiles: list[WindowProfile] | None = None,
) -> list[Measured]:
    """Run a layer, and store and return what it found. If it fails, that is stored as its result and raised again."""
    try:
        measured = _measured(job, layer, windows, as_of, profiles)
        if job.redaction.columns:  # Single values are hidden where they are read, which spares this slow search.
            measured = job.redaction.apply(measured)
    except Exception as error:
        _store(job, layer, [Measured(window, error=plain(job.config, error)) for window in windows])
        raise
    _store(job, layer, measured)
    return measured


def measure_where_failed(job: Job, layer: Layer, before: int, as_of: int | None = None) -> list[Measured]:
    """Run a layer that works again on the earlier windows in which it failed. Those have been reported already."""
    with job.warehouse.reading() as connection:
        failed = [window for window in evidence.failed_windows(connection, job.monitor, [layer]) if window < before]
    try:
        return measure(job, layer, failed, as_of) if failed else []
    except DriftError as error:
        log.warning("The %s layer still fails since %s: %s", layer, job.config.calendar.label(failed[0]), error)
        return []


def decide(
    job: Job,
    windows: Sequence[int],
    notify: bool,
    outage: Outage | None = None,
    on_schedule: bool = False,
) -> list[Incident]:
    """Judge all that has been measured. A layer with no result for these windows has failed.

    With `notify`, the same transaction updates incidents and queues messages. Returns those it opened or escalated.
    `on_schedule` tells that the run has looked for all that is due.
    """
    from drift_lib.incidents import lifecycle, outages
    from drift_lib.incidents.context import IncidentContext

    redacting.try_to_enforce(job)
    layers = job.config.active_layers
    has_reference = bool(job.validities())
    with job.warehouse.writing(job.monitor) as connection:
        unseen = verdicts.unseen_windows(connection, job.monitor) if notify else set()
        rejudged = _judge(job, connection, windows, outage) if has_reference else {}
        if not notify:
            return []
        _resume_if_retired(job, connection, unseen)
        labelled = [window for layer in rejudged if LAYERS[layer].joins_labels for window in rejudged[layer].remeasured]
        context = IncidentContext(
            connection, job.monitor, job.policy(), job.reference, windows, labelled, unseen, on_schedule and not outage
        )
        paged = []
        if not outage:
            outages.end(context)
        elif incident := outages.record(context, outage):
            paged.append(incident)
        if has_reference and not (actions.is_retired(connection, job.monitor) and (outage or not windows)):
            paged += lifecycle.reconcile(context, [page for layer in layers for page in rejudged[layer].new_pages])
        return paged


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
    """Fetch the monitor's `heartbeat`, if it has one and works. A failure is only logged: that service will notice."""
    if not _has_addresses(job) or not job.config.heartbeat:
        return
    from drift_lib.delivery import sending

    with job.warehouse.reading() as connection:
        failed = evidence.failed_windows(connection, job.monitor, job.config.active_layers)
        is_down = actions.is_down(connection, job.monitor)
    if is_down or set(failed) & set(job.latest_windows()):
        log.info("No heartbeat is sent, since the monitor does not work in full.")
    else:
        sending.heartbeat(job.config.heartbeat)


def stamps_of(job: Job, windows: Sequence[int]) -> list[str | None]:
    return job.engine.stamps([Span(window, job.config.calendar.end(window)) for window in windows]) if windows else []


def _has_addresses(job: Job) -> bool:
    """A variable that is not set, as happens under cron, must show before there is a page to send."""
    for name, channel in named(job.config.notify).items():
        try:
            expand(channel.url or "")
        except UserError as error:
            log.warning("The channel %s cannot be paged: %s", name, error)
            return False
    return True


def _read_around_errors(
    read: Callable[[list[int]], None], windows: list[int], needed: list[int]
) -> dict[int, DriftError]:
    """Return the errors of the windows that cannot be read, so that a damaged file of one day stops no other day.

    If the `needed` window cannot be read, the source as a whole is taken to be at fault, and the error is raised.
    """
    try:
        read(windows)
    except NoSuchWindow:
        raise
    except DriftError as error:
        if windows == needed:
            raise
        if len(windows) == 1:
            return {windows[0]: error}
        cut = -1 if needed else len(windows) // 2
        later_errors = _read_around_errors(read, windows[cut:], needed)
        return later_errors | _read_around_errors(read, windows[:cut], needed=[])
    return {}


def _changed(job: Job, before: int) -> list[int]:
    """Return the earlier windows whose source has changed: of those within `lookback`, and of the last empty ones."""
    lookback = job.config.lookback
    with job.warehouse.reading() as connection:
        starts = evidence.latest_windows(connection, job.monitor, max(lookback, EMPTY_LOOKBACK), before)
        stored = evidence.window_rows(connection, job.monitor, starts[0], starts[-1]) if starts else {}
    empty = takewhile(lambda window: not stored[window].row_count, reversed(starts))
    watched = {*empty, *(starts[-lookback:] if lookback else ())}
    first = first_whole(job)
    # Whether a window that was late or unread may be read now is for `ready` to say.
    recent = sorted(each for each in watched if each >= first and stored[each].row_count is not None)
    recent = [window for window in recent if not stored[window].late]
    stamps = zip(recent, stamps_of(job, recent), strict=True)
    return [window for window, stamp in stamps if stamp is None or stamp != stored[window].stamp]


def _measured(
    job: Job, layer: Layer, windows: Sequence[int], as_of: int | None, profiles: list[WindowProfile] | None
) -> list[Measured]:
    if LAYERS[layer].joins_labels:
        from drift_lib.pipeline import labelling

        return labelling.measure(job, layer, windows, as_of)
    if profiles is None:
        with job.warehouse.reading() as connection:
            stored = evidence.load_profiles(connection, job.monitor, windows)
        profiles = [stored[window] for window in windows]
    return measuring.measure(job, layer, profiles)


def _store(job: Job, layer: Layer, measured: list[Measured]) -> None:
    with job.warehouse.writing(job.monitor) as connection:
        evidence.save_measured(connection, job.monitor, layer, measured)


def _judge(
    job: Job, connection: sa.Connection, windows: Sequence[int], outage: Outage | None
) -> dict[Layer, judging.Rejudged]:
    layers = job.config.active_layers
    if windows:
        evidence.add_unread_windows(connection, job.monitor, windows)
        for layer in set(LAYERS) - set(layers):
            verdicts.forget(connection, job.monitor, layer, windows)
    why = outage.error if outage else "The layer did not finish. Its task's log tells why."
    finished = [layer for layer in layers if not _mark_unfinished(job, connection, layer, windows, why)]
    with workers.started(job, connection, finished) as elsewhere:
        order = sorted(layers, key=lambda layer: layer in elsewhere)
        return {layer: judging.judge(job, connection, layer, elsewhere.get(layer)) for layer in order}


def _mark_unfinished(job: Job, connection: sa.Connection, layer: Layer, windows: Sequence[int], why: str) -> bool:
    """Store a failure for the windows that the layer has no fresh result for, and tell whether there are any."""
    if not windows:
        return False
    column = tables.layers.c
    fresh = column.window_start.between(min(windows), max(windows)) & (column.state != evidence.STALE)
    missing = sorted(set(windows) - set(evidence.layer_windows(connection, job.monitor, layer, fresh)))
    evidence.save_measured(connection, job.monitor, layer, [Measured(each, error=why) for each in missing])
    return bool(missing)


def _resume_if_retired(job: Job, connection: sa.Connection, unseen: Collection[int]) -> None:
    """A retired monitor that has new rows after all is in use, and must not be left unwatched."""
    retired_at = actions.retired_at(connection, job.monitor)
    if not unseen or retired_at is None:
        return
    latest = max(evidence.window_starts(connection, job.monitor, evidence.HAS_ROWS), default=None)
    if latest is not None and latest >= retired_at:
        actions.record(connection, job.monitor, "resume", None, "A live run has judged new rows.")
        schedule.start(connection, job.monitor, job.config.calendar, latest, latest)
