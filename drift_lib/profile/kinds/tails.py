"""Looking inside a numeric column's outermost bins, in which a value counts the same however far out it lies.

A row's *reach* is 1 + its distance beyond the tail's start / the width of the middle. A tail's reach is the geometric
mean of its rows', which one wild row hardly moves.
"""

from math import exp
from typing import NamedTuple

import numpy as np

from drift_lib.profile.bins import ColumnCounts, OddSize

LEAST_ROWS = 3  # in a tail, for it to have a reach
LEAST_DEVIATION = 0.3  # of the logarithm of a row's reach. A few rows may happen to agree more closely than that


class Tails(NamedTuple):
    low: float  # where the lower tail ends
    high: float  # and where the upper one starts
    in_tail: np.ndarray  # for each fine bin

    def sums(self, codes: np.ndarray, numbers: np.ndarray, groups: np.ndarray, group_count: int) -> np.ndarray:
        """For each group and side: the rows, and the sums of their log reach and of its square."""
        rows = np.flatnonzero(self.in_tail.take(codes))
        outer = numbers[rows]
        width = self.high - self.low if self.high > self.low else max(abs(self.high), 1)
        with np.errstate(over="ignore"):
            beyond = np.maximum(outer - self.high, self.low - outer) / width
        logs = np.log1p(np.clip(beyond, 0, 1e100))
        cells = 2 * groups[rows] + (outer >= self.high)
        sums = [np.bincount(cells, weights, 2 * group_count) for weights in (None, logs, logs**2)]
        return np.stack(sums, axis=-1).reshape(group_count, 2, 3).astype(float)


class _Reach(NamedTuple):
    log: float
    error: float
    rows: float


def reach(window: ColumnCounts, reference: ColumnCounts) -> OddSize | None:
    """Return the reach of the tail that goes further, beside that of the reference."""
    if window.lumped is None or reference.lumped is None:
        return None
    now = _further_tail(window.lumped)
    if now is None:
        return None
    was = _further_tail(reference.lumped) or _Reach(0, 0, 0)
    size = exp(now.log)
    return OddSize("tail_reach", size, now.rows, size * float(np.hypot(now.error, was.error)), exp(was.log))


def _further_tail(sums: np.ndarray) -> _Reach | None:
    sides = []
    for rows, total, squares in sums.tolist():
        if rows >= LEAST_ROWS:
            mean = total / rows
            variance = max((squares - rows * mean**2) / (rows - 1), LEAST_DEVIATION**2)
            sides.append(_Reach(mean, (variance / rows) ** 0.5, rows))
    return max(sides, default=None)
