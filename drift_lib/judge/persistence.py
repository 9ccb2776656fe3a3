"""Whether a change has lasted: it must show in `needed` of the last `of` windows.

A streak is one byte, with a bit for each of the last 8 windows that was past a band. The lowest is the latest.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from drift_lib.catalog.judging import NEVER
from drift_lib.judge.band import Bands
from drift_lib.judge.checks import Checks
from drift_lib.policy.policy import Persistence
from drift_lib.records import stored

MOST_GROWTH = 2  # A ripple that comes before a change this many times its size is not that change's first window.
_STREAKS = range(256)
_BREACHES = np.array([streak.bit_count() for streak in _STREAKS])
_AGE_OF_FIRST = np.array([streak.bit_length() for streak in _STREAKS])


def extended(streaks: np.ndarray, is_past: np.ndarray | bool) -> np.ndarray:
    """The streaks with one more window."""
    return np.asarray((streaks << 1) | is_past, np.uint8)


def latest(streaks: np.ndarray, windows: int) -> np.ndarray:
    """The streaks without the windows before the last few."""
    return np.asarray(streaks & (2**windows - 1))


def would_last(streaks: np.ndarray, persistence: Persistence) -> np.ndarray:
    """Whether one more window past the band would make a change a lasting one."""
    return np.asarray(_BREACHES[latest(streaks, persistence.of - 1)] + 1 >= persistence.needed)


class Lasted(NamedTuple):
    """Each array has an entry for each cell."""

    band: np.ndarray  # past which this window breaks, given those before it
    windows: np.ndarray  # for which a change to this side has shown, counting this one


@stored
@dataclass(eq=False)
class Streaks:
    rises: np.ndarray  # by cell
    falls: np.ndarray
    peak: np.ndarray  # by check: the size of the last change that was past the band

    @staticmethod
    def blank(checks: Checks) -> "Streaks":
        cells = len(checks.owner)
        return Streaks(np.zeros(cells, np.uint8), np.zeros(cells, np.uint8), np.zeros(len(checks.keys)))

    def add(
        self, checks: Checks, persistence: Persistence, bands: Bands, miss: np.ndarray, usable: np.ndarray
    ) -> Lasted:
        """Take in a window's misses. Only the `usable` cells count."""
        size = np.abs(miss)
        is_past = usable & (size >= bands.lasting)
        earlier = np.where(miss > 0, self.rises, self.falls)
        self.rises = np.where(usable, extended(self.rises, is_past & (miss > 0)), self.rises)
        self.falls = np.where(usable, extended(self.falls, is_past & (miss < 0)), self.falls)

        peak = checks.most(np.where(is_past, size, 0))
        is_same_change = (peak <= MOST_GROWTH * self.peak)[checks.owner]
        earlier = np.where(is_same_change, earlier, 0)
        has_warned = checks.most(usable & (size >= bands.warning))  # which makes it the first window of any change
        self.peak = np.select([has_warned, peak > 0], [NEVER, peak], self.peak)

        lasts = usable & would_last(earlier, persistence)
        band = np.where(lasts, np.minimum(bands.lasting, bands.at_once), bands.at_once)
        return Lasted(band, windows=_AGE_OF_FIRST[latest(earlier, persistence.of - 1)] + 1)

    def clear(self, cells: np.ndarray) -> None:
        self.rises[cells] = 0
        self.falls[cells] = 0
