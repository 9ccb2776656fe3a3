"""Running the judge over the warehouse, from the earliest window that has changed.

Checkpoints of its state keep the cost of a run the same however long the history is. They are only a short cut:
without them the fold starts at the first window and comes to the same findings.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import sqlalchemy as sa

from drift_lib.judge.judge import Judge, State
from drift_lib.model import Layer, Trouble, Verdict
from drift_lib.packing import pack, unpack
from drift_lib.pipeline.job import Job
from drift_lib.profile.reference import Reference
from drift_lib.warehouse import evidence, references
from drift_lib.warehouse.connection import upsert
from drift_lib.warehouse.tables import checkpoints, layers, monitors
from drift_lib.warehouse.verdicts import VerdictWriter
from drift_lib.windows import DAY, SECONDS

STRIDE = 8  # windows between checkpoints
FINDINGS_AT_ONCE = 20_000


@dataclass
class Rejudged:
    """What one pass changed in a layer."""

    windows: list[int] = field(default_factory=list)  # that have new verdicts
    remeasured: list[int] = field(default_factory=list)  # those of them whose own evidence was new
    new_pages: list[Trouble] = field(default_factory=list)  # that were not stored before


class Step(NamedTuple):
    verdict: Verdict
    checkpoint: bytes | None  # the judge's state after it, if that is to be kept


def judge(job: Job, connection: sa.Connection, layer: Layer, steps: Iterator[Step] | None = None) -> Rejudged:
    """Must run in a transaction of the monitor's. `steps` is its `fold`, if that is under way elsewhere."""
    remeasured = evidence.layer_windows(connection, job.monitor, layer, state=evidence.MEASURED)
    if not remeasured:
        return Rejudged()
    mine = (checkpoints.c.monitor_id == job.monitor) & (checkpoints.c.layer == layer)
    connection.execute(checkpoints.delete().where(mine, checkpoints.c.window_start >= remeasured[0]))
    writer, done, changed = VerdictWriter(connection, job.monitor, layer), Rejudged([], remeasured), set(remeasured)
    waiting: list[Verdict] = []
    for verdict, checkpoint in steps or fold(job, connection, layer, remeasured[0]):
        job.progress(f"Judging {layer}", min(len(done.windows), len(remeasured)), len(remeasured))
        if checkpoint:
            save_checkpoint(job, connection, layer, verdict.window, checkpoint)
        if verdict.window >= remeasured[0]:
            done.windows.append(verdict.window)
            waiting.append(verdict)
        if len(waiting) * len(verdict.findings) >= FINDINGS_AT_ONCE:
            done.new_pages += writer.write(waiting, changed)
            waiting = []
    done.new_pages += writer.write(waiting, changed) if waiting else []
    horizon = max(done.windows, default=remeasured[0]) - _reach(job, layer)
    # Those before the last one at the horizon are of no more use, but for the one that stands in for pruned windows.
    start = checkpoints.c.window_start
    last = connection.execute(sa.select(sa.func.max(start)).where(mine, start <= horizon)).scalar()
    pruned = pruned_until(job, connection)
    if last is not None:
        connection.execute(
            checkpoints.delete().where(mine, start < last, sa.true() if pruned is None else start >= pruned)
        )
    return done


def fold(job: Job, connection: sa.Connection, layer: Layer, first: int) -> Iterator[Step]:
    """From the last checkpoint before a window to the latest window. It only reads."""
    judge, starts = resume(job, connection, layer, first)
    horizon = starts[-1] - _reach(job, layer)
    due = starts[STRIDE - 1 :: STRIDE]
    kept = set(due[max(sum(start <= horizon for start in due) - 1, 0) :])
    for verdict in verdicts(job, connection, judge, starts):
        yield Step(verdict, pack(judge.state) if verdict.window in kept else None)


def resume(job: Job, connection: sa.Connection, layer: Layer, before: int) -> tuple[Judge, list[int]]:
    """A judge in its last stored state from before a window, and the windows that it has not seen."""
    query = (
        checkpoints.select().filter_by(monitor_id=job.monitor, layer=layer).where(checkpoints.c.window_start < before)
    )
    found = connection.execute(query.order_by(checkpoints.c.window_start.desc()).limit(1)).first()
    state: State | None = unpack(found.state) if found else None
    unseen = [layers.c.window_start > found.window_start] if found else []
    histories: dict[int, tuple[str, list[Any]]] = {}

    def label_history(reference: Reference) -> tuple[str, list[Any]]:
        from drift_lib.pipeline.labelling import baseline_key

        if reference.version not in histories:
            key = baseline_key(job, reference)
            baseline = references.load_label_baseline(connection, job.monitor, key)
            histories[reference.version] = key, baseline.history if baseline else []
        return histories[reference.version]

    judge = Judge(job.config, layer, job.reference, label_history, state)
    return judge, evidence.layer_windows(connection, job.monitor, layer, layers.c.measurements.is_not(None), *unseen)


def verdicts(job: Job, connection: sa.Connection, judge: Judge, starts: Sequence[int]) -> Iterator[Verdict]:
    return (judge.judge(*each) for each in evidence.replay(connection, job.monitor, judge.layer, starts))


def save_checkpoint(job: Job, connection: sa.Connection, layer: Layer, window: int, state: bytes) -> None:
    row = {"monitor_id": job.monitor, "layer": layer, "window_start": window, "state": state}
    upsert(connection, checkpoints, [row])


def pruned_until(job: Job, connection: sa.Connection) -> int | None:
    return connection.execute(sa.select(monitors.c.pruned_until).filter_by(id=job.monitor)).scalar()


def _reach(job: Job, layer: Layer) -> int:
    """How far back a run may restate, in seconds."""
    config = job.config
    window = 7 * DAY if config.window == "snapshot" else SECONDS[config.window]
    return (config.lookback + 2) * window + (
        config.labels.matures_in if config.labels and layer == "performance" else 0
    )
