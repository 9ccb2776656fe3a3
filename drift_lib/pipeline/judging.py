"""Judging a layer from the earliest window that has changed, and storing the verdicts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import sqlalchemy as sa

from drift_lib.findings import ActiveAlert, Verdict
from drift_lib.job import Job
from drift_lib.pipeline import folding
from drift_lib.series import Layer
from drift_lib.warehouse import checkpoints, evidence, monitors
from drift_lib.warehouse.verdicts import VerdictWriter

Fold = Callable[[sa.Connection, int], Iterator[folding.Step]]  # a layer's steps from a window on

FINDINGS_AT_ONCE = 20_000  # that wait in memory to be written


@dataclass
class Rejudged:
    """What one pass changed in a layer."""

    remeasured: list[int] = field(default_factory=list)  # the windows whose own evidence was new
    new_pages: list[ActiveAlert] = field(default_factory=list)  # that were not stored before


def judge(
    job: Job,
    connection: sa.Connection,
    layer: Layer,
    fold: Fold | None = None,
    since: int | None = None,
) -> Rejudged:
    """Must run in a transaction of the monitor's. `fold` stands in for `folding.fold`.

    `since` is a window to judge again although its own evidence has not changed.
    """
    remeasured = evidence.layer_windows(connection, job.monitor, layer, state=evidence.MEASURED)
    if not remeasured and since is None:
        return Rejudged()
    first = latest = min(remeasured if since is None else [since, *remeasured])
    checkpoints.delete(connection, job.monitor, layer, checkpoints.window_start >= first)
    writer = VerdictWriter(connection, job.monitor, layer)
    changed = set(remeasured)
    new_pages = []
    waiting: list[Verdict] = []
    steps = fold(connection, first) if fold else folding.fold(job, connection, layer, first)
    for count, (verdict, checkpoint) in enumerate(steps):
        job.progress(f"Judging {layer}", min(count, len(remeasured)), len(remeasured))
        latest = verdict.window
        if checkpoint:
            checkpoints.save(connection, job.monitor, layer, verdict.window, checkpoint)
        if verdict.window >= first:
            waiting.append(verdict)
        if len(waiting) * len(verdict.findings) >= FINDINGS_AT_ONCE:
            new_pages += writer.write(waiting, changed)
            waiting = []
    if waiting:
        new_pages += writer.write(waiting, changed)
    pruned_until = monitors.get(connection, job.monitor).pruned_until
    checkpoints.thin_out(connection, job.monitor, layer, latest - folding.reach(job, layer), pruned_until)
    return Rejudged(remeasured, new_pages)
