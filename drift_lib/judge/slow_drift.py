"""Drift away from the reference that is too slow, or too noisy, to break a band around the recent level.

It warns once it is past a small effect. Where it may page, the evidence of one window after another is added up, as
in Page's CUSUM (1954). For a distance x with the standard deviation s, a window's evidence is the log likelihood ratio
of a shift of twice the `large` effect against none:

    2 * large * (x - large) / s^2

No window counts for more than its part of the least number of windows, so one odd day never decides.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from drift_lib.catalog.judging import NEVER
from drift_lib.judge.checks import Checks
from drift_lib.records import stored

STILL_LARGE = 0.6  # of `large`. The gap keeps drift that hovers at the band from paging again and again
_ROUNDING = 1e-9


class Distance(NamedTuple):
    """Each cell's from the reference."""

    size: np.ndarray
    variance: np.ndarray  # of a normal window, widened as far as windows are correlated


class Needed(NamedTuple):
    """For slow drift to turn critical, or to end. Each array has an entry for each cell."""

    windows: np.ndarray  # at the least
    evidence: np.ndarray


@stored
@dataclass(eq=False)
class SlowDrift:
    """Each array has an entry for each check."""

    is_critical: np.ndarray
    pressure: np.ndarray  # the evidence for changing that, in windows' worth
    age: np.ndarray  # windows since it turned critical
    is_harmless: np.ndarray  # labels have vouched for its distance from the reference, which has lasted since

    @staticmethod
    def blank(checks: int) -> "SlowDrift":
        return SlowDrift(np.zeros(checks, bool), np.zeros(checks), np.zeros(checks, int), np.zeros(checks, bool))

    def add(
        self, checks: Checks, distance: Distance, large: np.ndarray, needed: Needed, judged: np.ndarray
    ) -> np.ndarray:
        """Take in a window, and return each cell's critical band."""
        is_critical = self.is_critical[checks.owner]
        still_large = np.maximum(STILL_LARGE * np.where(np.isfinite(large), large, 0), checks.rule.small)
        band = np.where(is_critical, still_large, large)
        with np.errstate(invalid="ignore"):
            evidence = 2 * band * (distance.size - band) / distance.variance
        votes = checks.most(np.clip(np.nan_to_num(evidence * needed.windows / needed.evidence, nan=-1), -1, 1))
        pressure = np.maximum(self.pressure + np.where(self.is_critical, -votes, votes), 0)
        self.pressure = np.where(judged, pressure, self.pressure)

        turns = self.pressure >= -checks.most(-needed.windows) - _ROUNDING
        self.is_critical = self.is_critical ^ turns
        self.pressure[turns] = 0
        self.age = np.where(self.is_critical, self.age + judged, 0)
        return np.where(self.is_critical[checks.owner], still_large, NEVER)

    def end(self, checks: np.ndarray) -> None:
        self.is_critical[checks] = False
        self.pressure[checks] = 0
