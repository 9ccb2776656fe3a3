"""Work on stored history: replaying it under other settings, and pruning it."""

from collections.abc import Iterator

from drift_lib.errors import UserError
from drift_lib.model import Layer, Trouble
from drift_lib.packing import pack
from drift_lib.pipeline import judging
from drift_lib.pipeline.job import Job
from drift_lib.warehouse import actions, evidence, references
from drift_lib.warehouse.tables import checkpoints, layers, monitors, results, windows
from drift_lib.windows import now

_BEGINNING = -(2**62)


def backtest(job: Job) -> Iterator[tuple[Layer, Trouble]]:
    """The pages that the stored profiles give under the monitor file as it is now. Writes nothing."""
    first = first_whole(job)
    with job.warehouse.reading() as connection:
        for layer in job.config.active_layers:
            fold, starts = judging.resume(job, connection, layer, first)
            for place, verdict in enumerate(judging.verdicts(job, connection, fold, starts)):
                job.progress(f"Judging {layer}", place, len(starts))
                yield from ((layer, page) for page in verdict.pages)


def first_whole(job: Job) -> int:
    """No window before this can run again."""
    with job.warehouse.reading() as connection:
        known = references.find_monitor(connection, job.config.name)
    return _BEGINNING if known is None or known.pruned_until is None else int(known.pruned_until)


def prune(job: Job, before: int, actor: str | None = None) -> int:
    """Drop the profiles and the unremarkable findings of old windows, and tell of how many.

    Their statuses, pages and raised findings stay, and so does all that the judge learned from them.
    """
    if before > now():
        raise UserError("That date is still to come, and pruning cannot be undone. Give one that is past.")
    monitor = job.monitor
    with job.warehouse.writing(monitor) as connection:
        pruned = judging.pruned_until(job, connection)
        latest = evidence.latest_windows(connection, monitor)
        young = evidence.layer_windows(connection, monitor, "performance", provisional=True)
        before = min([before, *latest, *young])  # the last window, and those that labels may still restate, stay
        old = [
            w
            for w in evidence.window_rows(connection, monitor, _BEGINNING, before - 1)
            if pruned is None or w >= pruned
        ]
        if not old:
            return 0
        for layer in job.config.active_layers:
            judging.judge(job, connection, layer)
            fold, starts = judging.resume(job, connection, layer, before)
            starts = [start for start in starts if start < before]
            for _ in judging.verdicts(job, connection, fold, starts):
                pass
            if starts:
                mine = checkpoints.delete().filter_by(monitor_id=monitor, layer=layer)
                connection.execute(mine.where(checkpoints.c.window_start < before))
                judging.save_checkpoint(job, connection, layer, starts[-1], pack(fold.state))

        for table, emptied in ((windows, {"profile": None}), (layers, {"measurements": None})):
            connection.execute(
                table.update().filter_by(monitor_id=monitor).where(table.c.window_start < before).values(emptied)
            )
        unremarkable = (results.c.window_start < before) & results.c.status.in_(["ok", "insufficient"])
        connection.execute(results.delete().filter_by(monitor_id=monitor).where(unremarkable))
        connection.execute(monitors.update().filter_by(id=monitor).values(pruned_until=before))
        actions.record(connection, monitor, "prune", actor, None, until=before)
    return len(old)
