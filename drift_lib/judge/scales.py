"""The scales on which single numbers are tracked. Each makes sampling noise about the same at every level."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from drift_lib.catalog.judging import Scale
from drift_lib.judge.checks import Observed, angle, nudge, share_of
from drift_lib.stats.metrics import rows_of_share

COUNT_BEND = 25  # A count's noise is that of Poisson below about this many rows, and a share of the count above.
ASSUMED_RATE = 0.1  # where the reference has none
MOST_ERROR_CORRECTION = 2  # as a factor, for what a window's own level does to its error
_LEAST_RATE = 1e-6
_LEAST_RATIO = 1e-12


class Numbers(NamedTuple):
    """The fields of some measurements, with NaN for None."""

    value: np.ndarray
    rows: np.ndarray
    error: np.ndarray
    usual: np.ndarray
    scale: np.ndarray
    bias: np.ndarray


class Transform(NamedTuple):
    to_cells: Callable[[Numbers], Observed]
    to_units: Callable[[np.ndarray, Numbers], np.ndarray]  # from cells


def _share(numbers: Numbers) -> Observed:
    return Observed(angle(numbers.value), 1 / numbers.rows, nudge(numbers.value, numbers.rows))


def _count(numbers: Numbers) -> Observed:
    cells, nudged = (2 * np.arcsinh(np.sqrt((numbers.value + more) / COUNT_BEND)) for more in (0, 1))
    return Observed(cells, 1 / (COUNT_BEND + numbers.value), nudged)


def _count_in_units(cells: np.ndarray, numbers: Numbers) -> np.ndarray:
    return np.asarray(COUNT_BEND * np.sinh(np.maximum(cells, 0) / 2) ** 2)


def _plain(numbers: Numbers) -> Observed:
    return Observed(numbers.value, numbers.error**2, numbers.value)


def _from_usual(numbers: Numbers) -> Observed:
    """A worse AUC or accuracy has a larger error, and what counts is the error that a usual one would have."""
    correction = (1 - numbers.usual) / (1 - numbers.value)
    correction = np.nan_to_num(np.clip(correction, 1 / MOST_ERROR_CORRECTION, MOST_ERROR_CORRECTION), nan=1)
    cells = numbers.value - np.nan_to_num(numbers.usual)
    return Observed(cells, numbers.error**2 * correction, cells)


def _hit_rate(numbers: Numbers) -> Observed:
    """A rate that is low by chance has a small error of its own. What counts is the error of a usual one."""
    rows = rows_of_share(numbers.value, numbers.error)
    observed = _from_usual(numbers)
    return observed._replace(variance=np.fmax(observed.variance, numbers.usual * (1 - numbers.usual) / rows))


def _share_in_units(cells: np.ndarray, numbers: Numbers) -> np.ndarray:
    return np.asarray(np.clip(_signed_in_units(cells, numbers), 0, 1))


def _rate(numbers: Numbers) -> Observed:
    share = _share(numbers)
    origin = np.nan_to_num(angle(numbers.usual))
    unit = _rate_unit(numbers.usual)
    return Observed((share.value - origin) / unit, share.variance / unit**2, (share.nudged - origin) / unit)


def _rate_in_units(cells: np.ndarray, numbers: Numbers) -> np.ndarray:
    return share_of(cells * _rate_unit(numbers.usual) + np.nan_to_num(angle(numbers.usual)))


def _rate_unit(usual: np.ndarray) -> np.ndarray:
    """Divided by this, a change in a rate's angle is about its relative change: 1% to 3% is large."""
    rarer_side = np.maximum(np.minimum(usual, 1 - usual), _LEAST_RATE)
    return np.asarray(np.sqrt(np.where(np.isnan(usual), ASSUMED_RATE, rarer_side)))


def _ratio(numbers: Numbers) -> Observed:
    cells = np.log(np.maximum(numbers.value, _LEAST_RATIO) / _ratio_unit(numbers.usual))
    # A value near 0 has a huge relative error. That must not hide its fall, nor let it drag the level down.
    size = np.fmax(numbers.value, numbers.usual / MOST_ERROR_CORRECTION)
    return Observed(cells, (numbers.error / size) ** 2, cells)


def _ratio_unit(usual: np.ndarray) -> np.ndarray:
    return np.where(usual > 0, usual, 1)


def _signed(numbers: Numbers) -> Observed:
    unit = _ratio_unit(numbers.scale)
    cells = (numbers.value - numbers.bias - np.nan_to_num(numbers.usual)) / unit
    return Observed(cells, (numbers.error / unit) ** 2, cells)


def _signed_in_units(cells: np.ndarray, numbers: Numbers) -> np.ndarray:
    return np.asarray(cells * _ratio_unit(numbers.scale) + np.nan_to_num(numbers.usual) + numbers.bias)


TRANSFORMS = {
    Scale.SHARE: Transform(_share, lambda cells, numbers: share_of(cells)),
    Scale.COUNT: Transform(_count, _count_in_units),
    Scale.PLAIN: Transform(_plain, lambda cells, numbers: np.clip(cells, 0, 1)),
    Scale.FROM_USUAL: Transform(_from_usual, _share_in_units),
    Scale.HIT_RATE: Transform(_hit_rate, _share_in_units),
    Scale.RATE: Transform(_rate, _rate_in_units),
    Scale.RATIO: Transform(_ratio, lambda cells, numbers: np.exp(cells) * _ratio_unit(numbers.usual)),
    Scale.SIGNED: Transform(_signed, _signed_in_units),
}
