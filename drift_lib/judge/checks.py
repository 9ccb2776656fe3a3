"""What the judge tracks.

A check is one finding's worth of evidence, such as a feature in a segment. It has one or more cells: numbers on a
scale where sampling noise does not depend on the level. For a distribution the scale is that of Cohen's h and d,
so 0.1 is a share that goes from 50% to 55%, or a mean that moves by a tenth of a standard deviation.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

NEVER = np.inf


class Rule(NamedTuple):
    """How large a cell's change must be to matter, however sure it is. Each field is a number or an array by cell."""

    least: float = 0.1  # for a sudden change to count
    huge: float = 0.9  # for it to page at once
    sure: float = 3.0  # and how many times the band of one window it must pass as well
    small: float = 0.32  # for slow drift to warn: a PSI of 0.1
    large: float = 0.45  # and to page: a PSI of 0.2
    prior: float = 0.08  # the movement between windows to assume until history tells
    doubt: float = 0.16  # and how far a slot of the week that has never been seen may lie from the others
    direction: int = 0  # 1: only a rise counts; -1: only a fall
    weight: float = 1.0  # its part of the budget of false alarms
    yearly: bool = True  # whether last year's season can excuse it


class Observed(NamedTuple):
    """Cells in one window, or with a line for each of several. NaN where there was too little to see."""

    value: np.ndarray
    variance: np.ndarray  # from sampling
    nudged: np.ndarray  # the value with one more row of its rarer side, which allows for small counts


class History(NamedTuple):
    """Some cells in the reference's windows."""

    cells: np.ndarray
    windows: np.ndarray
    observed: Observed


@dataclass(frozen=True)
class Checks:
    keys: list[str]  # what is learned of a check lasts as long as its key does
    sizes: np.ndarray  # the cells of each
    rule: Rule
    start: np.ndarray  # each cell in the reference as a whole, or NaN
    start_variance: np.ndarray
    history: Callable[[np.ndarray], Iterable[History]]  # given a mask of the checks that need it

    @cached_property
    def owner(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.keys)), self.sizes)

    @cached_property
    def firsts(self) -> np.ndarray:
        return np.cumsum(self.sizes) - self.sizes

    def most(self, cells: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(cells, self.firsts)

    def total(self, cells: np.ndarray) -> np.ndarray:
        return np.add.reduceat(cells, self.firsts)


def by_cell(rules: Iterable[Rule]) -> Rule:
    return Rule(*np.array(list(rules), float).reshape(-1, len(Rule._fields)).T.copy())


def angle(share: np.ndarray | float) -> np.ndarray:
    """A share on the scale where its sampling variance is 1 / rows."""
    return 2 * np.arcsin(np.sqrt(np.clip(share, 0, 1)))


def share_of(angles: np.ndarray) -> np.ndarray:
    return np.sin(np.clip(angles, 0, np.pi) / 2) ** 2


def nudge(share: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return angle(np.where(share < 0.5, np.minimum(share + 1 / rows, 0.5), np.maximum(share - 1 / rows, 0.5)))
