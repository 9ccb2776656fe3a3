"""How far a window's cells may lie from their baseline before they warn, and before they break.

    band = z * spread, and never less than the least effect that matters
    spread^2 = sampling variance + movement between windows + doubt about the level

docs/judging.md gives each term.
"""

from typing import NamedTuple

import numpy as np

from drift_lib.judge.baseline import REMEMBERED, TRUSTED, CellBaseline, movement_with_prior
from drift_lib.judge.budget import Thresholds
from drift_lib.judge.checks import Checks

TREND_NOISE = 0.5  # standard deviations, beyond which a trend counts
TREND_AHEAD = 1.5  # times its size, for which it is carried on
TREND_DOUBT = 0.5  # of its square is added to the variance
MOST_AUTOCORRELATION = 0.9
CHECK_AUTOCORRELATION_MARGIN = 1.3  # on the mean over a check's cells. One that is too low costs false alarms
PRIOR_WINDOWS = 12  # that the estimate of the movement is worth before any is learned from
LEAST_WINDOWS = 10
LEAST_ESTIMATED_SHARE = 0.3  # of the variance is taken to be estimated, and not known from the window's size


class Bands(NamedTuple):
    usual: np.ndarray  # the variance of a normal window about the level
    spread: np.ndarray  # its root, widened where the level is in doubt
    ahead: np.ndarray  # where a trend would take the level
    warning: np.ndarray
    lasting: np.ndarray  # a break, if enough of the last windows were past it too
    at_once: np.ndarray  # a break by itself


def recent_bands(
    baseline: CellBaseline, checks: Checks, z: Thresholds, sampling: np.ndarray, slot: int, least: np.ndarray
) -> Bands:
    """`sampling` is this window's variance from its size, and `least` is the least change that counts."""
    rule = checks.rule
    moved = movement_with_prior(baseline.movement, baseline.count, rule.prior)
    usual = sampling + moved + baseline.unsettled + _slot_doubt(baseline, checks, slot)

    # A level that is already on the move cannot break suddenly by moving on.
    trend = shrunk(baseline.quick - baseline.level, TREND_NOISE * np.sqrt(usual))
    ahead = baseline.quick + TREND_AHEAD * trend
    spread = np.sqrt(usual + TREND_DOUBT * trend**2 + _pattern_doubt(baseline, checks, slot))

    autocorrelation = _autocorrelation(baseline, checks)
    freedom = _degrees_of_freedom(baseline.count, autocorrelation, estimated_share=moved / usual)
    warning = student(z.warning, freedom) * spread
    single = student(z.single, freedom) * spread
    # The windows of one break share the error in their spread, and correlated ones say less than independent ones.
    lasting = student(z.lasting, freedom / z.needed) * spread
    lasting *= np.sqrt(1 + (z.needed - 1) * autocorrelation)

    trust = np.minimum(baseline.count / TRUSTED, 1)
    against_reference = z.single * np.sqrt(sampling + baseline.anchor_movement)
    at_once = trust * rule.sure * single + (1 - trust) * against_reference
    may_be_closed = rule.doubt > rule.huge  # a Sunday without rows is no outage
    at_once = np.where(may_be_closed, np.maximum(at_once, single), at_once)
    return Bands(
        usual, spread, ahead, np.maximum(warning, least), np.maximum(lasting, least), np.maximum(at_once, rule.huge)
    )


def student(z: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """About the quantile of Student's t that has the same tail as z, by the first term of Fisher's expansion."""
    return np.asarray(z * (1 + z**2 / (4 * freedom)))


def shrunk(values: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The values, each moved towards 0 by `noise` and no further."""
    return np.asarray(np.fmax(values - noise, 0) + np.fmin(values + noise, 0))


def _slot_doubt(baseline: CellBaseline, checks: Checks, slot: int) -> np.ndarray:
    """A weekday that has never been seen may lie far from the others."""
    is_unseen = (baseline.visits[slot] == 0) & (len(baseline.season) > 1)
    return np.where(is_unseen, checks.rule.doubt**2, 0)


def _pattern_doubt(baseline: CellBaseline, checks: Checks, slot: int) -> np.ndarray:
    """The further a distribution is from where its weekly pattern was learned, the less that pattern fits its bins."""
    distance = np.minimum(checks.most(np.fmax((baseline.level - baseline.anchor) ** 2, 0)), 1)
    distance = np.where(checks.sizes > 1, distance, 0)[checks.owner]
    pattern = baseline.offset(slot) ** 2
    return np.asarray(distance * np.maximum(checks.mean(pattern)[checks.owner], distance * pattern))


def _autocorrelation(baseline: CellBaseline, checks: Checks) -> np.ndarray:
    of_check = CHECK_AUTOCORRELATION_MARGIN * checks.mean(baseline.autocorrelation)[checks.owner]
    return np.asarray(np.clip(np.maximum(baseline.autocorrelation, of_check), 0, MOST_AUTOCORRELATION))


def _degrees_of_freedom(count: np.ndarray, autocorrelation: np.ndarray, estimated_share: np.ndarray) -> np.ndarray:
    """How many independent windows the spread is estimated from. The factor for correlated ones is Bartlett's."""
    windows = np.minimum(count, 2 * REMEMBERED) + PRIOR_WINDOWS
    independent = windows * (1 - autocorrelation**2) / (1 + autocorrelation**2)
    return np.asarray(np.maximum(independent, LEAST_WINDOWS) / np.maximum(estimated_share, LEAST_ESTIMATED_SHARE))
