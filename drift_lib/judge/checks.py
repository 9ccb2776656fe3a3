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

from drift_lib.catalog.judging import BandRule
from drift_lib.records import stored
from drift_lib.series import Series


@stored
class CheckKey(NamedTuple):
    """What is learned of a check lasts as long as its key does."""

    fit: str  # a fingerprint of the part of the reference that the series is measured against
    series: Series


class Observed(NamedTuple):
    """Cells in one window, or with a line for each of several. NaN where there was too little to see."""

    value: np.ndarray
    variance: np.ndarray  # from sampling
    nudged: np.ndarray  # the value with one more row of its rarer side, which allows for small counts


class PastCells(NamedTuple):
    """Some cells in the reference's windows."""

    cells: np.ndarray
    windows: np.ndarray
    observed: Observed


@dataclass(frozen=True)
class Checks:
    keys: list[CheckKey]
    sizes: np.ndarray  # the cells of each
    rule: BandRule  # each field is an array by cell
    start: np.ndarray  # each cell in the reference as a whole, or NaN
    start_variance: np.ndarray
    history: Callable[[np.ndarray], Iterable[PastCells]]  # given a mask of the checks that need it

    @cached_property
    def owner(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.keys)), self.sizes)

    @cached_property
    def firsts(self) -> np.ndarray:
        return np.cumsum(self.sizes) - self.sizes

    def most(self, cells: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(cells, self.firsts)

    def least(self, cells: np.ndarray) -> np.ndarray:
        return np.minimum.reduceat(cells, self.firsts)

    def total(self, cells: np.ndarray) -> np.ndarray:
        return np.add.reduceat(cells, self.firsts)

    def mean(self, cells: np.ndarray) -> np.ndarray:
        return np.asarray(self.total(cells) / self.sizes)


def by_cell(rules: Iterable[BandRule]) -> BandRule:
    return BandRule(*np.array(list(rules), float).reshape(-1, len(BandRule._fields)).T.copy())


def angle(share: np.ndarray | float) -> np.ndarray:
    """A share on the scale where its sampling variance is 1 / rows."""
    return 2 * np.arcsin(np.sqrt(np.clip(share, 0, 1)))


def share_of(angles: np.ndarray) -> np.ndarray:
    return np.sin(np.clip(angles, 0, np.pi) / 2) ** 2


def nudge(share: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return angle(np.where(share < 0.5, np.minimum(share + 1 / rows, 0.5), np.maximum(share - 1 / rows, 0.5)))
