"""Noticing that a label column is filled in late: its latest rows lack labels more often than its old ones."""

import numpy as np

from drift_lib import values
from drift_lib.setup.columns import ColumnSample

_LEAST_STANDARD_ERRORS = 5  # by which the latest rows must lack more labels, for it not to be chance
_SAFETY_FACTOR = 2  # the slowest labels are too few to show in a sample


def periods_to_mature(label: ColumnSample, periods: np.ndarray) -> int:
    """Return for how many periods to wait for a row's label, which is 0 if labels come with their rows.

    `periods` has a number for each sampled row's day or hour.
    """
    is_blank = ~values.to_mask(label.text.is_valid())
    is_old = periods <= np.median(periods)
    usual_share = (is_blank[is_old].sum() + 1) / (is_old.sum() + 2)  # never exactly 0 or 1

    newest_first, period_of_row = np.unique(-periods, return_inverse=True)
    rows_since = np.bincount(period_of_row).cumsum()
    blanks_since = np.bincount(period_of_row, is_blank).cumsum()
    standard_errors = np.sqrt(rows_since * usual_share * (1 - usual_share))
    excess = (blanks_since - rows_since * usual_share) / standard_errors
    if excess.max() < _LEAST_STANDARD_ERRORS:
        return 0
    waiting = newest_first[excess.argmax()] - newest_first[0] + 1
    return _SAFETY_FACTOR * int(waiting)
