"""How far a window's cells may lie from the recent level before they warn, and before they are critical."""

from typing import NamedTuple

import numpy as np

from drift_lib.judge.budget import Thresholds
from drift_lib.judge.checks import Checks
from drift_lib.judge.memory import REMEMBERED, TRUSTED, Memory, movement

_UNVISITED = np.array([0, 1, 0.4, *[0] * 253])  # priors' worth of doubt about a slot, by its visits


class Bands(NamedTuple):
    usual: np.ndarray  # the variance of a normal window about the level
    spread: np.ndarray  # its root, widened where the level is in doubt
    ahead: tuple[np.ndarray, ...]  # where a trend would take the level
    warning: np.ndarray
    lasting: np.ndarray  # critical, if enough of the last windows were past it too
    at_once: np.ndarray


def recent_bands(memory: Memory, checks: Checks, z: Thresholds, variance: np.ndarray, slot: int) -> Bands:
    """`variance` is that of sampling in this window."""
    cells = memory.cells
    rule = checks.rule
    owner = checks.owner
    moved = movement(cells.movement, cells.count, rule.prior)
    visits = cells.visits[slot]
    unvisited = np.where(visits, rule.prior**2 * _UNVISITED[visits], rule.doubt**2) if len(cells.season) > 1 else 0
    usual = variance + moved + cells.unsettled + unvisited

    # A level that is already on the move cannot break suddenly by moving on.
    trend = _shrunk(cells.quick - cells.level, 0.5 * np.sqrt(usual))
    mean_residual = _shrunk(cells.mean_residual, 0.25 * np.sqrt(usual))
    ahead = (cells.quick + 1.5 * trend, cells.level + 2.5 * mean_residual)
    # The further a distribution is from where its weekly pattern was learned, the less that pattern fits its bins.
    far = (np.minimum(checks.most(np.fmax((cells.level - cells.anchor) ** 2, 0)), 1) * (checks.sizes > 1))[owner]
    pattern = (cells.season[slot] - cells.centre) ** 2
    bent = far * np.maximum((checks.total(pattern) / checks.sizes)[owner], far * pattern)
    spread, least = np.sqrt(usual + 0.5 * trend**2 + mean_residual**2 + bent), rule.least
    if memory.counters.fault.any():  # only a change that is large beside an open fault is another fault
        least = least + 0.25 * np.minimum(checks.most(np.abs(cells.signature).max(0)), 1)[owner]

    # One cell's autocorrelation is a rough estimate, and one that is too low costs false alarms.
    of_check = (checks.total(cells.autocorrelation) / checks.sizes)[owner]
    autocorrelation = np.clip(np.maximum(cells.autocorrelation, of_check * 1.3), 0, 0.9)
    windows = (np.minimum(cells.count, 2 * REMEMBERED) + 12) * (1 - autocorrelation**2) / (1 + autocorrelation**2)
    # Student's widening, for a spread that is itself an estimate. The windows of a page all share its error.
    estimated = np.maximum(moved / usual, 0.3) / (4 * np.maximum(windows, 10))
    warning = z.warning * (1 + estimated * z.warning**2) * spread
    single = z.single * (1 + estimated * z.single**2) * spread
    lasting = z.lasting * (1 + estimated * z.needed * z.lasting**2) * spread
    lasting *= np.sqrt(1 + (z.needed - 1) * autocorrelation)  # correlated windows say less
    trust = np.minimum(cells.count / TRUSTED, 1)
    at_once = trust * rule.sure * single + (1 - trust) * z.single * np.sqrt(variance + cells.anchor_movement)
    at_once = np.maximum(at_once, (rule.doubt > rule.huge) * single)  # a closed Sunday is no outage
    return Bands(
        usual, spread, ahead, np.maximum(warning, least), np.maximum(lasting, least), np.maximum(at_once, rule.huge)
    )


def _shrunk(values: np.ndarray, noise: np.ndarray) -> np.ndarray:
    return np.fmax(values - noise, 0) + np.fmin(values + noise, 0)
