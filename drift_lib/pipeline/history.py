"""Work on stored history: judging it again under other settings, and pruning it."""

from collections.abc import Iterator

import sqlalchemy as sa

from drift_lib.errors import UserError
from drift_lib.findings import ActiveAlert
from drift_lib.incidents import schedule
from drift_lib.job import Job
from drift_lib.model import RAISED
from drift_lib.packing import pack
from drift_lib.pipeline import folding, judging, mature_labels
from drift_lib.series import Layer
from drift_lib.warehouse import actions, checkpoints, evidence, monitors
from drift_lib.warehouse.tables import layers, results, windows
from drift_lib.windows import now


def backtest(job: Job) -> Iterator[ActiveAlert]:
    """The pages that the stored profiles give under the monitor file as it is now. Writes nothing."""
    first = first_whole(job)
    redaction = job.policy().redaction
    with job.warehouse.reading() as connection:
        for layer in job.config.active_layers:
            judge, starts = folding.resume(job, connection, layer, first)
            for count, verdict in enumerate(folding.verdicts(job, connection, judge, starts)):
                job.progress(f"Judging {layer}", count, len(starts))
                yield from redaction.apply(verdict.pages)


def first_whole(job: Job) -> int:
    """The windows before this one were pruned, and cannot run again."""
    with job.warehouse.reading() as connection:
        monitor = monitors.find(connection, job.config.name)
    return -evidence.END_OF_TIME if monitor is None or monitor.pruned_until is None else int(monitor.pruned_until)


def prune(job: Job, before: int, actor: str | None = None) -> int:
    """Drop the profiles and the unremarkable findings of old windows, and tell of how many.

    Their statuses, pages and raised findings stay, and so does all that the judge learned from them.
    """
    if before > now():
        raise UserError("That date is still to come, and pruning cannot be undone. Give one that is past.")
    monitor = job.monitor
    with job.warehouse.writing(monitor) as connection:
        latest = evidence.latest_windows(connection, monitor)
        young = evidence.layer_windows(connection, monitor, "performance", provisional=True)
        missed = schedule.missed(connection, monitor, job.config.calendar, latest[0]) if latest else []
        kept = windows.c.window_start >= first_whole(job)
        unread = evidence.window_starts(connection, monitor, evidence.UNREAD, kept)
        # The last window stays, and so do those that labels may still restate and those that are still to be judged.
        before = min([before, *latest, *young, *missed, *unread])
        old = evidence.window_rows(connection, monitor, first_whole(job), before - 1)
        if not old:
            return 0
        for layer in job.config.active_layers:
            _checkpoint_before(job, connection, layer, before)
        old_windows = windows.update().filter_by(monitor_id=monitor).where(windows.c.window_start < before)
        connection.execute(old_windows.values(profile=None))
        old_layers = layers.update().filter_by(monitor_id=monitor).where(layers.c.window_start < before)
        connection.execute(
            old_layers.where(~mature_labels.still_read(connection, job, before)).values(measurements=None)
        )
        unremarkable = (results.c.window_start < before) & results.c.status.not_in(RAISED)
        connection.execute(results.delete().filter_by(monitor_id=monitor).where(unremarkable))
        monitors.update(connection, monitor, pruned_until=before)
        actions.record(connection, monitor, "prune", actor, None, until=before)
    return len(old)


def _checkpoint_before(job: Job, connection: sa.Connection, layer: Layer, before: int) -> None:
    """Leave one checkpoint, which stands in for all the windows before a date."""
    judging.judge(job, connection, layer)
    judge, starts = folding.resume(job, connection, layer, before)
    starts = [start for start in starts if start < before]
    for _ in folding.verdicts(job, connection, judge, starts):
        pass
    if starts:
        checkpoints.delete(connection, job.monitor, layer, checkpoints.window_start < before)
        checkpoints.save(connection, job.monitor, layer, starts[-1], pack(judge.state))
