"""Telling amounts from phone numbers, which one number of ten digits cannot show and a column of them often can."""

import numpy as np

from drift_lib.profile.kinds.number_edges import quantiles

_UNITS = (1000, 1024)  # Money is often rounded to thousands, and memory comes in powers of two.
_LEAST_SHARE_IN_UNITS = 0.8
_LEAST_DISTINCT_PERCENTILES = 20  # Fewer show no shape.
_LEAST_RELATIVE_SPREAD = 0.02  # of the middle half. The numbers of neighbouring area codes lie closer together.
_LEAST_EVENNESS = 0.4  # the median gap over the mean gap: 0.7 for random points, and near 0 for clumps
_LEAST_THINNING = 2  # how much sparser the upper tail is than the middle half: 1 if flat, and 3.6 for a bell curve
_LEAST_SHARE_UNDIALLABLE = 0.05  # A fifth of amounts have a fourth digit of 0 or 1. No North American phone has.


def are_plainly_amounts(numbers: np.ndarray, rows: np.ndarray) -> bool:
    """`numbers` ascend, and `rows` has the count of each."""
    if not numbers.size:
        return False
    in_units = max(rows[numbers % unit == 0].sum() for unit in _UNITS)
    if in_units >= _LEAST_SHARE_IN_UNITS * rows.sum():
        return True
    percentiles = quantiles(numbers, rows, np.arange(100) / 100)
    return _are_smooth(np.unique(percentiles[10:91])) and _thin_out(percentiles) and _some_are_undiallable(percentiles)


def _are_smooth(numbers: np.ndarray) -> bool:
    """Phone numbers come in clumps, one for each area code or network."""
    gaps = np.diff(numbers)
    return len(numbers) >= _LEAST_DISTINCT_PERCENTILES and bool(np.median(gaps) >= _LEAST_EVENNESS * gaps.mean())


def _thin_out(percentiles: np.ndarray) -> bool:
    """Amounts get rarer towards the greatest, while a country's phone numbers fill their range to its end."""
    middle = percentiles[75] - percentiles[25]
    tail = percentiles[98] - percentiles[90]
    is_wide = middle >= _LEAST_RELATIVE_SPREAD * percentiles[50]
    return bool(is_wide and tail / (98 - 90) >= _LEAST_THINNING * middle / (75 - 25))


def _some_are_undiallable(numbers: np.ndarray) -> bool:
    return bool(np.mean([f"{number:.0f}"[3:4] in ("0", "1") for number in numbers]) >= _LEAST_SHARE_UNDIALLABLE)
