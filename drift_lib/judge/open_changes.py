"""The levels of a change that is open.

When a check breaks, its level jumps to the new value, and the level before is kept here. So the change shows for as
long as windows lie away from the old level in its direction, a second change shows against the new level, and going
back is no news.
"""

from dataclasses import dataclass

import numpy as np

from drift_lib.judge.band import Bands
from drift_lib.judge.baseline import CellBaseline
from drift_lib.judge.checks import Checks
from drift_lib.records import stored

STILL_THERE = 0.5  # of a change's size must remain, for it to show
LEAST_FURTHER_CHANGE = 0.25  # of an open change's size, on top of the least effect, for another to count
SIGNATURE_SHARE = 0.7  # of its band, for a cell to be part of the change
JUMP_DEVIATIONS = 1.5  # by which a cell must have moved, for its level to jump
JUMP_DOUBT = 0.5  # of a usual window's variance, since the new level rests on one window
JUMP_RELATIVE_DOUBT = 0.1  # of the jump's size
_TINY = 1e-30


@stored
@dataclass(eq=False)
class OpenChanges:
    """Each array has the cells along its last axis, and is NaN or 0 for those of a check that is normal."""

    pre_fault_level: np.ndarray
    previous: np.ndarray  # the level before the last jump
    signature: np.ndarray  # how far the first and the latest jump lie from `pre_fault_level`

    @staticmethod
    def blank(cells: int) -> "OpenChanges":
        return OpenChanges(np.full(cells, np.nan), np.full(cells, np.nan), np.zeros((2, cells)))

    def least_further_change(self, checks: Checks) -> np.ndarray:
        size = np.minimum(checks.most(np.abs(self.signature).max(0)), 1)
        return np.asarray(LEAST_FURTHER_CHANGE * size[checks.owner])

    def still_show(self, checks: Checks, seen: np.ndarray, usual: np.ndarray) -> np.ndarray:
        """Whether each check's distance from its old level, projected on a jump, is still large enough."""
        away = np.nan_to_num(seen - self.pre_fault_level)
        projections = [
            checks.total(away * jump / usual) / np.maximum(checks.total(jump**2 / usual), _TINY)
            for jump in self.signature
        ]
        return np.asarray(np.maximum(*projections) >= STILL_THERE)

    def band_to_show(self, away: np.ndarray) -> np.ndarray:
        """The distance from the old level at which each cell shows the change by itself."""
        jumps_this_way = np.where(self.signature * away > 0, np.abs(self.signature), np.inf)
        return np.asarray(STILL_THERE * jumps_this_way.min(0))

    def follow(
        self, baseline: CellBaseline, seen: np.ndarray, gone: np.ndarray, was_calm: np.ndarray, shows: np.ndarray
    ) -> None:
        """Take the level back when a change has gone, and out again if it returns. The masks are by cell."""
        has_returned = shows & was_calm
        has_turned = has_returned | (gone & ~was_calm)
        other_level = np.where(gone, self.pre_fault_level, self.previous)
        is_nearer = np.abs(seen - other_level) < np.abs(seen - baseline.level)
        # A change may fade over several windows, and none of them must be left as the normal level.
        moves = ((gone | has_returned) & is_nearer) | (gone & self.signature.any(0))
        self.previous = np.where(has_turned, baseline.level, self.previous)
        baseline.move_to(moves, other_level)
        baseline.drop_lessons(has_turned | moves)

    def jump(self, baseline: CellBaseline, cells: np.ndarray, seen: np.ndarray, miss: np.ndarray, bands: Bands) -> None:
        """Move the level of the cells of checks that have broken to what they have just shown."""
        opening = cells & np.isnan(self.pre_fault_level)
        self.pre_fault_level = np.where(opening, baseline.level, self.pre_fault_level)
        self.previous = np.where(cells, baseline.level, self.previous)
        is_part = np.abs(miss) >= SIGNATURE_SHARE * bands.lasting
        signature = np.where(is_part, np.nan_to_num(seen - self.pre_fault_level), 0)
        self.signature[0, opening] = signature[opening]
        self.signature[1, cells] = signature[cells]

        change = np.nan_to_num(seen - baseline.level)
        jumps = cells & (change**2 > JUMP_DEVIATIONS**2 * bands.usual)
        baseline.move_to(jumps, seen)
        baseline.unsettled[jumps] = (JUMP_DOUBT * bands.usual + (JUMP_RELATIVE_DOUBT * change) ** 2)[jumps]
        baseline.drop_lessons(cells)

    def shift(self, by: np.ndarray) -> None:
        self.pre_fault_level += by
        self.previous += by

    def close(self, cells: np.ndarray) -> None:
        self.pre_fault_level[cells] = np.nan
        self.previous[cells] = np.nan
        self.signature[:, cells] = 0
