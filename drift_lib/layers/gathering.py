"""Pooling by the labels that really came: windows that have too few are gathered until together they have enough.

Gathering starts afresh in each stretch of the calendar, so that it never depends on the order of runs.
"""

from collections import defaultdict

from drift_lib.labels import pooling
from drift_lib.labels.scoring import Scoring
from drift_lib.layers.performance import Performance, Thin
from drift_lib.measurements import Measurement
from drift_lib.series import Slice
from drift_lib.tasks.outcomes import Outcomes


class Gathering:
    """For the rows of one baseline, window after window in order."""

    def __init__(self, scoring: Scoring, performance: Performance) -> None:
        self._scoring = scoring
        self._performance = performance
        self._stretch: int | None = None
        self._waiting: dict[Slice, list[Outcomes]] = defaultdict(list)

    def add(self, window: int, own: list[Measurement], thin: list[Thin]) -> list[Measurement]:
        """Return a window's own measurements, with those of the pools that its thin slices fill."""
        calendar = self._scoring.config.calendar
        stretch = pooling.stretch_start(calendar, window)
        if stretch != self._stretch:
            self._stretch = stretch
            self._waiting.clear()
        ends_stretch = pooling.stretch_start(calendar, calendar.end(window)) != stretch

        for rows_slice, rows, variant in thin:
            parts = self._waiting[rows_slice]
            parts.append(rows)
            gathered = Outcomes.concatenated(parts)
            is_full = self._scoring.scorer.evidence(gathered) >= pooling.ENOUGH_EVIDENCE
            if (is_full or ends_stretch) and len(gathered) > len(rows):
                del self._waiting[rows_slice]
                pool = self._performance.pool(rows_slice, gathered, int(gathered.window.min()))
                own = _with_pool(own, [each._replace(judged_as=variant) for each in pool])
        return own


def _with_pool(own: list[Measurement], pool: list[Measurement]) -> list[Measurement]:
    """A figure for which the window had labels enough stays the one that is judged."""
    judged = {each.series for each in own if each.has_bands}
    pool = [each for each in pool if each.judged_series not in judged]
    replaced = {each.series for each in pool}
    return [each for each in own if each.series not in replaced] + pool
