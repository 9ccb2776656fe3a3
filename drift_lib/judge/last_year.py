"""Each cell's level in the weeks of the last year, so that a season that comes again is no change."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from drift_lib.records import stored
from drift_lib.windows import DAY

WEEKS_KEPT = 56  # a year, and the weeks around its start
WEEKS_AGO = np.array([54, 53, 52, 51])  # the fortnight before this time last year, and then the weeks around that time
WEEK_GAIN = 0.3  # of the moving average over a week's windows


class Season(NamedTuple):
    """Each array has a line for each of the weeks around this time last year, or none if those are not known."""

    levels: np.ndarray
    steps: np.ndarray  # how far each was from the fortnight before


@stored
@dataclass(eq=False)
class LastYear:
    levels: np.ndarray  # a ring with a line for each week. It has no lines if the monitor has no yearly season
    week: int = 0  # the latest in it

    @staticmethod
    def blank(cells: int, is_seasonal: bool) -> "LastYear":
        return LastYear(np.full((WEEKS_KEPT if is_seasonal else 0, cells), np.nan))

    def note(self, window: int, levels: np.ndarray, cells: np.ndarray | slice = slice(None)) -> None:
        if not len(self.levels):
            return
        week = _week(window)
        for passed in range(max(self.week, week - WEEKS_KEPT) + 1, week + 1):
            self.levels[passed % WEEKS_KEPT, cells] = np.nan
        self.week = week
        so_far = self.levels[week % WEEKS_KEPT, cells]
        averaged = so_far + WEEK_GAIN * np.nan_to_num(levels - so_far)
        self.levels[week % WEEKS_KEPT, cells] = np.where(np.isnan(so_far), levels, averaged)

    def season(self, window: int, is_seasonal: np.ndarray) -> Season:
        """`is_seasonal` marks the cells that a season can excuse."""
        weeks = _week(window) - WEEKS_AGO
        if not len(self.levels) or weeks[-1] > self.week:
            return Season(self.levels[:0], self.levels[:0])
        is_kept = (weeks > self.week - WEEKS_KEPT) & (weeks <= self.week)
        levels = np.where(is_kept[:, None] & is_seasonal, self.levels[weeks % WEEKS_KEPT], np.nan)
        return Season(levels[1:], levels[1:] - levels[0])


def _week(window: int) -> int:
    return window // (7 * DAY)
