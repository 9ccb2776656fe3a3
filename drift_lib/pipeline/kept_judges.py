"""A judge that stays in memory from one run of a replay to the next, in place of stored checkpoints."""

import pickle
from collections.abc import Iterator

import sqlalchemy as sa

from drift_lib.job import Job
from drift_lib.pipeline import folding
from drift_lib.series import Layer
from drift_lib.warehouse import evidence
from drift_lib.warehouse.tables import layers


class KeptJudge:
    def __init__(self, job: Job, layer: Layer) -> None:
        self._job = job
        self._layer = layer
        self._judge = folding.new_judge(job, layer)
        self._latest = -evidence.END_OF_TIME  # the last window that it has judged
        self._settled = -evidence.END_OF_TIME  # the last before any that labels may still restate
        self._settled_state: bytes | None = None

    def fold(self, connection: sa.Connection, first: int) -> Iterator[folding.Step]:
        """Judge the windows from `first` on."""
        if first <= self._latest:
            self._rewind(before=first)
        monitor = self._job.monitor
        unjudged = layers.c.window_start > self._latest
        starts = evidence.layer_windows(connection, monitor, self._layer, unjudged)
        young = evidence.layer_windows(connection, monitor, self._layer, unjudged, provisional=True)
        last_settled = max((start for start in starts if young and start < young[0]), default=None)
        for verdict in folding.verdicts(self._job, connection, self._judge, starts):
            self._latest = verdict.window
            if verdict.window == last_settled:
                self._settled = verdict.window
                self._settled_state = pickle.dumps(self._judge.state)
            yield folding.Step(verdict, checkpoint=None)

    def _rewind(self, before: int) -> None:
        if self._settled_state and self._settled < before:
            self._latest = self._settled
            self._judge.state = pickle.loads(self._settled_state)
            return
        # Until a window has settled, the reference's own labels are still coming, and a judge must read them anew.
        self._judge = folding.new_judge(self._job, self._layer)
        self._latest = -evidence.END_OF_TIME
        self._settled_state = None
