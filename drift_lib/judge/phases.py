"""The state machine of a check. It knows nothing of numbers: `steps.py` tells it what each window showed.

NORMAL --- breaks ------------------------> MOVED   a change that only warns
NORMAL or MOVED --- breaks, and matters --> FAULT   which pages
MOVED --- comes to matter ----------------> FAULT
MOVED or FAULT --- 3 calm windows --------> NORMAL  at the old level
MOVED --- has lasted 7 windows -----------> NORMAL  at the new level
FAULT --- labels show no harm ------------> NORMAL  at the new level
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from drift_lib.records import stored

CALM_WINDOWS = 3  # without a change, before it is over
SETTLING_WINDOWS = 7  # after which a change that only warned is the new level


class Phase(IntEnum):
    NORMAL = 0
    FAULT = 1
    MOVED = 2


class Signals(NamedTuple):
    """What one window says of each check."""

    judged: np.ndarray  # it had enough rows, and no event excuses it
    broke: np.ndarray  # it is newly past its band
    shows: np.ndarray  # an earlier change is still there
    matters: np.ndarray  # the change is worth a page
    harmless: np.ndarray  # mature labels show that it has not hurt the model


class Transitions(NamedTuple):
    paged: np.ndarray
    ended: np.ndarray  # the check is NORMAL again
    found_harmless: np.ndarray


@stored
@dataclass(eq=False)
class Phases:
    """Each array has an entry for each check."""

    phase: np.ndarray
    calm: np.ndarray  # windows in a row without the change
    age: np.ndarray  # windows since its last break

    @staticmethod
    def blank(checks: int) -> "Phases":
        return Phases(np.zeros(checks, np.uint8), np.zeros(checks, int), np.zeros(checks, int))

    @property
    def is_open(self) -> np.ndarray:
        return np.asarray(self.phase != Phase.NORMAL)

    @property
    def is_fault(self) -> np.ndarray:
        return np.asarray(self.phase == Phase.FAULT)

    def advance(self, signals: Signals) -> Transitions:
        was_moved = self.phase == Phase.MOVED
        is_there = signals.broke | signals.shows
        self.calm = np.where(is_there, 0, self.calm + (self.is_open & signals.judged))
        self.age = np.where(signals.broke, 0, self.age + (self.is_open & signals.judged))

        paged = signals.matters & (signals.broke | (was_moved & signals.shows))
        found_harmless = self.is_fault & signals.shows & signals.harmless & ~signals.broke
        has_settled = was_moved & signals.shows & ~paged & (self.age >= SETTLING_WINDOWS)
        ended = found_harmless | has_settled | (self.calm >= CALM_WINDOWS)

        begins = signals.broke & ~self.is_open
        self.phase = np.select([paged, ended, begins], [Phase.FAULT, Phase.NORMAL, Phase.MOVED], self.phase)
        self.phase = self.phase.astype(np.uint8)
        self.calm[ended] = 0
        return Transitions(paged, ended, found_harmless)
