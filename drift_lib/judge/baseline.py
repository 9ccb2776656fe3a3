"""What the judge expects of each cell, and how it learns that from one more window.

    expected value = level + the offset of the window's slot in the week

The level is an exponential moving average. A window teaches only once it is too old to prove the start of a fault.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from drift_lib.judge.checks import Checks
from drift_lib.records import stored

LEVEL_GAIN = 0.15  # of the moving average, which so covers about two weeks of days
QUICK_GAIN = 0.45  # of a second one, which covers about three windows
REMEMBERED = 80  # windows, for a cell's movement
TRUSTED = 28  # windows, after which nothing is assumed any more
CLIP = 3.0  # standard deviations: no window teaches more than this
ASSUMED_WINDOWS = 4  # that the prior movement is worth at the start
SETTLING = 0.7  # of the doubt about a level that has jumped remains after each window
SLOT_VISITS_REMEMBERED = 14
SLOT_PRIOR_VISITS = 1.3  # which hold a slot's offset back, as the level shares in each miss
LEAST_FIRST_VISIT_GAIN = 0.3
MOST_VISITS = 255  # that are counted, in a byte


class Lesson(NamedTuple):
    """What one window teaches. Each array has an entry for each cell."""

    value: np.ndarray  # NaN if it teaches nothing
    variance: np.ndarray  # from sampling
    slot: np.ndarray
    miss: np.ndarray  # from the level that it was judged against
    spread: np.ndarray  # the standard deviation that it was judged by


@stored
@dataclass(eq=False)
class CellBaseline:
    """Each array has the cells along its last axis. Levels have the weekly pattern taken out."""

    level: np.ndarray  # of the recent windows
    quick: np.ndarray  # of the last few. Its gap to `level` shows a trend
    anchor: np.ndarray  # the level of the reference
    anchor_movement: np.ndarray  # the variance about it, less that of sampling
    movement: np.ndarray  # the variance about `level`, less that of sampling
    unsettled: np.ndarray  # the variance of a level that has just jumped
    autocorrelation: np.ndarray  # how much of one window's miss the next one shares
    surprise: np.ndarray  # the last miss, in standard deviations
    count: np.ndarray  # of the windows learned from
    season: np.ndarray  # a line of offsets for each slot
    centre: np.ndarray  # their mean
    visits: np.ndarray  # a line for each slot
    waiting: np.ndarray  # the lessons that are not yet old enough, the latest first

    @staticmethod
    def blank(checks: Checks, slots: int, lag: int) -> "CellBaseline":
        """`lag` is how many windows a lesson waits."""
        cells = len(checks.owner)
        unsettled = np.nan_to_num(checks.start_variance)
        return CellBaseline(
            level=checks.start.copy(),
            quick=checks.start.copy(),
            anchor=checks.start.copy(),
            anchor_movement=checks.rule.prior**2 + unsettled,
            movement=np.zeros(cells),
            unsettled=unsettled,
            autocorrelation=np.zeros(cells),
            surprise=np.zeros(cells),
            count=np.zeros(cells),
            season=np.zeros((slots, cells)),
            centre=np.zeros(cells),
            visits=np.zeros((slots, cells), np.uint8),
            waiting=np.full((lag, len(Lesson._fields), cells), np.nan),
        )

    def offset(self, slot: int) -> np.ndarray:
        return np.asarray(self.season[slot] - self.centre)

    def move_to(self, cells: np.ndarray, levels: np.ndarray) -> None:
        """Set the level of the cells in a mask at once."""
        self.level[cells] = levels[cells]
        self.quick[cells] = levels[cells]

    def drop_lessons(self, cells: np.ndarray) -> None:
        self.waiting[..., cells] = np.nan

    def learn(self, lesson: Lesson, cells: np.ndarray) -> np.ndarray:
        """Queue a window's lesson for the cells in a mask, and learn from their oldest.

        The slots' offsets are kept at a mean of 0, so learning one moves the level too. Returns by how much.
        """
        queue = np.concatenate([np.stack(lesson)[None], self.waiting])
        self.waiting = np.where(cells, queue[:-1], self.waiting)
        taught = np.flatnonzero(cells & ~np.isnan(queue[-1, 0]))
        centre_before = self.centre.copy()
        self._teach(taught, Lesson(*queue[-1][:, taught]))
        return np.asarray(self.centre - centre_before)

    def _teach(self, cells: np.ndarray, lesson: Lesson) -> None:
        slot = lesson.slot.astype(int)
        count = self.count[cells]
        level = self.level[cells]
        quick = self.quick[cells]
        limit = CLIP * lesson.spread
        seen = lesson.value - self.season[slot, cells] + self.centre[cells]
        seen = np.clip(seen, np.minimum(level, quick) - limit, np.maximum(level, quick) + limit)

        # The first visit to a slot may be far off, and that is the slot's to learn and not the level's.
        has_slots = len(self.season) > 1
        is_first_visit = (self.visits[slot, cells] == 0) & (count > 0) & has_slots
        if has_slots:
            step = self._teach_slot(cells, lesson, seen - (level + quick) / 2, is_first_visit)
            seen -= np.where(is_first_visit, step, 0)

        self.level[cells] += np.maximum(LEVEL_GAIN, 1 / (count + 2)) * (seen - level)
        self.quick[cells] += QUICK_GAIN * (seen - quick)
        self.unsettled[cells] *= SETTLING
        self._teach_movement(cells, lesson, is_counted=~is_first_visit)

    def _teach_slot(
        self, cells: np.ndarray, lesson: Lesson, miss: np.ndarray, is_first_visit: np.ndarray
    ) -> np.ndarray:
        """Returns the change in the slot's offset."""
        slot = lesson.slot.astype(int)
        visits = self.visits[slot, cells]
        noise = lesson.variance + np.maximum(self.movement[cells], 0)
        first_gain = np.clip(1 - noise / lesson.spread**2, LEAST_FIRST_VISIT_GAIN, 1)
        later_gain = 1 / (np.minimum(visits, SLOT_VISITS_REMEMBERED) + SLOT_PRIOR_VISITS)
        gain = np.where(is_first_visit, first_gain, later_gain)
        step = np.where(self.count[cells] > 0, gain * miss, 0)

        self.season[slot, cells] += step
        self.visits[slot, cells] = np.minimum(visits, MOST_VISITS - 1) + 1
        for recentred in (self.centre, self.level, self.quick):
            recentred[cells] += step / len(self.season)
        return step

    def _teach_movement(self, cells: np.ndarray, lesson: Lesson, is_counted: np.ndarray) -> None:
        """It is learned from the miss as it was judged, before later windows drew the level towards it."""
        count = self.count[cells]
        limit = CLIP * lesson.spread
        miss = np.where(is_counted, np.clip(lesson.miss, -limit, limit), 0)
        gain = is_counted / (np.minimum(count, REMEMBERED) + 1)
        self.movement[cells] += gain * (miss**2 - lesson.variance - self.movement[cells])

        surprise = miss / lesson.spread
        self.autocorrelation[cells] += (surprise * self.surprise[cells] - self.autocorrelation[cells]) / REMEMBERED
        self.surprise[cells] = surprise
        self.count[cells] += is_counted


def movement_with_prior(learned: np.ndarray, count: np.ndarray, prior: np.ndarray | float) -> np.ndarray:
    """The variance between windows. While history is short, it leans on the square of `prior`."""
    assumed = ASSUMED_WINDOWS * np.maximum(1 - count / TRUSTED, 0)
    return np.asarray((np.maximum(learned, 0) * count + prior**2 * assumed) / (count + assumed))
