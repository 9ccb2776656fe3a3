"""The marks that a broken job leaves in a column's histogram, and that drift in the world does not.

Each function compares one window with some earlier ones. Counts are by fine bin unless they say otherwise, and those
of a numeric column end with the bin of missing values.
"""

import math
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

import numpy as np

LEAST_RISE_IN_MISSING = 0.15  # as a share of all rows
HUGE_FACTOR = 5
# A mild shift of a skewed column is a rescaling too, so a small factor counts only if it is a known one.
KNOWN_FACTORS = {
    1.609: "miles and kilometres",
    2.205: "pounds and kilograms",
    2.54: "inches and centimetres",
    3.281: "feet and metres",
    3.785: "gallons and litres",
}


class Histogram(NamedTuple):
    counts: np.ndarray
    sums: np.ndarray

    @property
    def mean(self) -> float:
        return float(self.sums[:-1].sum() / max(self.counts[:-1].sum(), 1))


class ShareChange(NamedTuple):
    bin: int
    was: float
    now: float


class Rescaling(NamedTuple):
    factor: float
    units: str | None  # a known pair that has this factor


def rise_in_missing(earlier: np.ndarray, now: np.ndarray, missing_bin: int) -> ShareChange | None:
    was = float(earlier[:, missing_bin].sum() / earlier.sum())
    share = float(now[missing_bin] / now.sum())
    return ShareChange(missing_bin, was, share) if share >= was + LEAST_RISE_IN_MISSING else None


def spike(earlier: np.ndarray, now: np.ndarray) -> ShareChange | None:
    """Many rows at one value, such as a default or a cap. Only a column with many values can show that."""
    if (earlier.sum(0) > 0).sum() < 20:
        return None
    was = earlier.sum(0)[:-1] / earlier.sum()
    share = now[:-1] / now.sum()
    gains = np.maximum(share - was, 0)
    top = int(gains.argmax())
    if gains[top] < 0.12 or share[top] < 4 * was[top] or gains[top] < 0.4 * gains.sum() or now[top] < 15:
        return None
    # A plain shift piles rows up in the wide bins at the ends too, and spills over them.
    first, last = np.flatnonzero(was)[[0, -1]]
    if not first < top < last and (gains[top] < 0.6 * gains.sum() or gains[[0, -1]].sum() > 0.01):
        return None
    return ShareChange(top, float(was[top]), float(share[top]))


def rescaling(
    reference: Histogram, earlier: Sequence[Histogram], same_weekday: Sequence[Histogram], now: Histogram
) -> Rescaling | None:
    """The factor on the mean, if it is one that a change of unit would give."""
    means = [histogram.mean for histogram in earlier]
    is_steady = np.std(means) < 0.1 * abs(median(means))
    usual = median(means if is_steady or not same_weekday else [histogram.mean for histogram in same_weekday])
    sums = reference.sums[:-1]
    if abs(sums.sum()) < 0.9 * np.abs(sums).sum() or usual * now.mean <= 0:  # a mean near zero has no factor
        return None
    factor = now.mean / usual
    size = max(factor, 1 / factor)
    tolerance = float(np.clip(3 * np.std(means) / abs(usual), 0.05, 0.1))
    units = next((units for known, units in KNOWN_FACTORS.items() if abs(math.log(size / known)) <= tolerance), None)
    return Rescaling(factor, units) if units or size >= HUGE_FACTOR else None


def vanished(earlier: np.ndarray, now: np.ndarray, first_bin: int) -> ShareChange | None:
    """The largest coarse bin, from `first_bin` on, that every earlier window had plenty of and this one has none of."""
    shares = earlier / earlier.sum(1, keepdims=True)
    usual = np.median(shares, 0)
    is_gone = (now == 0) & (shares.min(0) > 0) & (usual >= 0.05) & (usual * now.sum() >= 10)
    is_gone[:first_bin] = False
    if not is_gone.any():
        return None
    top = int(np.where(is_gone, usual, 0).argmax())
    return ShareChange(top, float(usual[top]), 0)
