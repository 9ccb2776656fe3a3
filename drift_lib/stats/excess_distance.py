"""The distance between two sparse histograms, beyond what sampling alone gives."""

from math import lgamma
from typing import NamedTuple

import numpy as np

_log_gamma = np.vectorize(lgamma, otypes=[float])


class Excess(NamedTuple):
    value: float  # about the share of one side's rows that would have to move to match the other side
    error: float  # its standard error, if both sides come from one distribution


def excess_distance(was: np.ndarray, now: np.ndarray) -> Excess | None:
    """Return the total variation distance D, corrected for chance as Cohen's kappa is: (D - D0) / (1 - D0).

    D0 is the mean of D when each bin's rows are dealt to the two sides at random. It comes from de Moivre's formula
    for a binomial's mean absolute deviation, which holds however few rows a bin has. None if a side is empty.

    >>> round(excess_distance(np.full(400, 5), np.eye(400)[0] * 2000).value, 2)
    1.0
    """
    if not was.any() or not now.any():
        return None
    used = (was + now) > 0
    rows = (was + now)[used].astype(float)
    chance = now.sum() / rows.sum()  # for a row to be on the side `now`
    scale = rows.sum() / (2 * was.sum() * now.sum())  # from rows that are out of place to the distance

    distance = scale * np.abs(now[used] - chance * rows).sum()
    deviations = _mean_absolute_deviation(rows, chance)
    by_chance = scale * deviations.sum()
    variance = scale**2 * np.maximum(rows * chance * (1 - chance) - deviations**2, 0).sum()
    if by_chance >= 1 - 1e-9:  # no bin has two rows
        return None
    return Excess(float((distance - by_chance) / (1 - by_chance)), float(variance**0.5 / (1 - by_chance)))


def _mean_absolute_deviation(trials: np.ndarray, chance: float) -> np.ndarray:
    """E|X - np| = 2k C(n, k) p^k (1 - p)^(n - k + 1) for a binomial X, where k is the first whole number above np."""
    above = np.floor(trials * chance) + 1
    log_ways = _log_gamma(trials + 1) - _log_gamma(above + 1) - _log_gamma(trials - above + 1)
    return np.asarray(2 * above * np.exp(log_ways + above * np.log(chance) + (trials - above + 1) * np.log1p(-chance)))
