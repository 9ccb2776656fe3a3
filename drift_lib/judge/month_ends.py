"""How far each cell has gone at the turns of the last months, so that a peak which comes every month is no change.

A turn is the last three days of a month and the first two of the next, since weekends move the closing day.
"""

import calendar as months
from dataclasses import dataclass

import numpy as np

from drift_lib.records import stored
from drift_lib.windows import Calendar

DAYS_BEFORE = 3
DAYS_AFTER = 2
TURNS_NEEDED = 2  # in a row with the same peak, for it to be a pattern
LEAST_DEVIATIONS = 3  # of a peak. A smaller one is within the band anyway
_TURNS_KEPT = TURNS_NEEDED + 1  # with the one that is under way
_MONTHS_IN_YEAR = 12


def turn_of(calendar: Calendar, window: int) -> int | None:
    """Return the number of the turn that a window lies in, counted in months. Only hours and days have one."""
    if calendar.unit not in ("hour", "day"):
        return None
    day = calendar.local(window)
    month = day.year * _MONTHS_IN_YEAR + day.month
    if day.day <= DAYS_AFTER:
        return month - 1
    _, days_in_month = months.monthrange(day.year, day.month)
    return month if day.day > days_in_month - DAYS_BEFORE else None


@stored
@dataclass(eq=False)
class MonthEnds:
    """Each array is a ring with a line for each turn, and a column for each cell."""

    rises: np.ndarray  # the furthest above the level, or 0
    falls: np.ndarray  # the furthest below it, as a negative number
    turn: int = 0  # the latest in the rings

    @staticmethod
    def blank(cells: int) -> "MonthEnds":
        return MonthEnds(np.zeros((_TURNS_KEPT, cells)), np.zeros((_TURNS_KEPT, cells)))

    def note(self, turn: int, miss: np.ndarray, spread: np.ndarray, cells: np.ndarray | slice = slice(None)) -> None:
        for passed in range(max(self.turn, turn - _TURNS_KEPT) + 1, turn + 1):
            self.rises[passed % _TURNS_KEPT, cells] = 0
            self.falls[passed % _TURNS_KEPT, cells] = 0
        self.turn = turn
        peak = np.where(np.abs(miss) >= LEAST_DEVIATIONS * spread, miss, 0)
        line = turn % _TURNS_KEPT
        self.rises[line, cells] = np.maximum(self.rises[line, cells], peak)
        self.falls[line, cells] = np.minimum(self.falls[line, cells], peak)

    def steps(self, turn: int | None) -> list[np.ndarray]:
        """Return the rise and the fall that a window in this turn may show. A cell without a pattern has 0."""
        if turn is None or self.turn not in (turn - 1, turn):
            return []
        earlier = np.arange(turn - TURNS_NEEDED, turn) % _TURNS_KEPT
        rises = self.rises[earlier]
        falls = self.falls[earlier]
        return [np.where(rises.all(0), rises.max(0), 0), np.where(falls.all(0), falls.min(0), 0)]
