"""All that the judge carries from one window to the next for some checks."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from drift_lib.judge.baseline import CellBaseline
from drift_lib.judge.checks import CheckKey, Checks
from drift_lib.judge.last_year import LastYear
from drift_lib.judge.month_ends import MonthEnds
from drift_lib.judge.open_changes import OpenChanges
from drift_lib.judge.persistence import Streaks
from drift_lib.judge.phases import Phases
from drift_lib.judge.slow_drift import SlowDrift
from drift_lib.records import stored


@stored
@dataclass(eq=False)
class Memory:
    name: str
    early: bool  # it is for windows within the reference or before it, which must not teach a second time
    keys: list[CheckKey]
    sizes: np.ndarray  # the number of cells of each check
    baseline: CellBaseline
    last_year: LastYear
    month_ends: MonthEnds
    streaks: Streaks
    changes: OpenChanges
    phases: Phases
    slow_drift: SlowDrift
    idle: np.ndarray  # by check: windows in a row with too little to see, while others had enough

    @staticmethod
    def blank(name: str, early: bool, checks: Checks, slots: int, lag: int, is_seasonal: bool) -> "Memory":
        cells = len(checks.owner)
        count = len(checks.keys)
        return Memory(
            name,
            early,
            list(checks.keys),
            checks.sizes,
            CellBaseline.blank(checks, slots, lag),
            LastYear.blank(cells, is_seasonal),
            MonthEnds.blank(cells),
            Streaks.blank(checks),
            OpenChanges.blank(cells),
            Phases.blank(count),
            SlowDrift.blank(count),
            np.zeros(count, int),
        )

    @property
    def has_alarm(self) -> bool:
        return bool(self.phases.is_fault.any() or self.slow_drift.is_critical.any())

    def inherit(self, other: "Memory", wanted: np.ndarray) -> np.ndarray:
        """Take over what `other` knows of the checks in a mask, and return the mask of those that it does not know."""
        known = {key: index for index, key in enumerate(other.keys)}
        mine = np.array([index for index in np.flatnonzero(wanted) if self.keys[index] in known], int)
        theirs = np.array([known[self.keys[index]] for index in mine], int)
        my_cells = _cells_of(self.sizes, mine)
        their_cells = _cells_of(other.sizes, theirs)
        for new, old in zip(self._by_cell(), other._by_cell(), strict=True):
            if new.shape[:-1] == old.shape[:-1]:  # else a setting has changed what it holds
                new[..., my_cells] = old[..., their_cells]
        for new, old in zip(self._by_check(), other._by_check(), strict=True):
            new[mine] = old[theirs]
        self.last_year.week = max(self.last_year.week, other.last_year.week)
        self.month_ends.turn = max(self.month_ends.turn, other.month_ends.turn)
        return wanted & ~np.isin(np.arange(len(wanted)), mine)

    def _by_cell(self) -> list[np.ndarray]:
        streaks = [self.streaks.rises, self.streaks.falls]
        seasons = [self.last_year.levels, self.month_ends.rises, self.month_ends.falls]
        return [*_arrays(self.baseline), *_arrays(self.changes), *seasons, *streaks]

    def _by_check(self) -> list[np.ndarray]:
        return [*_arrays(self.phases), *_arrays(self.slow_drift), self.streaks.peak, self.idle]


def _arrays(record: Any) -> list[np.ndarray]:
    return [getattr(record, field.name) for field in fields(record)]


def _cells_of(sizes: np.ndarray, checks: np.ndarray) -> np.ndarray:
    """The indices of these checks' cells."""
    firsts = (np.cumsum(sizes) - sizes)[checks]
    own_sizes = sizes[checks]
    own_firsts = np.cumsum(own_sizes) - own_sizes
    return np.asarray(np.repeat(firsts - own_firsts, own_sizes) + np.arange(own_sizes.sum()))
