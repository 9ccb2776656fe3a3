"""Guessing which columns are worth watching for drift, which of those are categories, and which make segments."""

import numpy as np

from drift_lib.setup.columns import ColumnSample
from drift_lib.setup.roles import PREDICTION

# Each pattern is matched against a whole name in snake_case.
_CODE = (
    r"(\w+_)?(id|code|zip|zipcode|postcode|type|category|sku|mcc)|agent|company|store|merchant|region|country|branch"
)
_USUAL_SEGMENT = r"(\w+_)?(country|region|market|segment|platform|device|channel|tier|plan|site|city)(_\w+)?"
_DATE_PART = r"(\w*date_)?(year|month|quarter|week|week_number|week_of_year|day|day_of_month|day_of_year)"

_MAX_SEGMENTS = 12  # each one adds findings of its own for every feature
_MIN_SEGMENT_ROWS = 30  # in a window; with fewer, a segment shows only large drift
_MIN_ROWS_OF_FREE_TEXT = 50  # in fewer rows, even real categories seldom repeat
_FREE_TEXT_DISTINCT_SHARE = 0.5  # categories repeat, and ids and free text mostly do not
_MIN_ROWS_PER_PERIOD = 5  # with fewer, a column may be constant in every period by chance
_MAX_LEAK_VALUES = 50  # with more values, or fewer rows for each, a column may predict the label by chance
_MIN_LEAK_ROWS_PER_VALUE = 20
_LEAK_ERROR_RATIO = 0.02  # no honest feature alone removes 98% of the errors of always guessing the majority


def is_code(column: ColumnSample) -> bool:
    """Tell whether a column's numbers are only names, as zip codes and store ids are."""
    return column.is_integer and (column.name_matches(_CODE) or column.any_value_matches(r"^0\d"))


def segments(features: list[ColumnSample], rows_in_window: float) -> list[ColumnSample]:
    """List the features that could split a window into segments, with the best first."""
    candidates = [column for column in features if _makes_segments(column, rows_in_window)]
    return sorted(candidates, key=lambda column: (not column.name_matches(_USUAL_SEGMENT), column.distinct_count))


def reason_to_leave_out(column: ColumnSample, periods: np.ndarray, label: ColumnSample | None) -> str | None:
    """Say why a column should not be a feature, or return None if it should.

    `periods` has a number for each sampled row's day, or for its hour if windows are hours.
    """
    if column.stored_type == "other":
        return "neither numbers nor categories"
    if column.is_time or column.stored_type == "time":
        return "a date or time"
    if column.name_matches(PREDICTION):
        return "an output of the model"
    if _is_id_or_free_text(column):
        return "ids or free text"
    if column.name_matches(_DATE_PART) or _is_constant_in_each_period(column, periods):
        return "follows the calendar, so it would always drift"
    if label and _leaks_label(column, label):
        return "gives the label away"
    return None


def _is_categorical(column: ColumnSample) -> bool:
    return not column.is_numeric or is_code(column)


def _makes_segments(column: ColumnSample, rows_in_window: float) -> bool:
    if not _is_categorical(column) or not 2 <= column.distinct_count <= _MAX_SEGMENTS:
        return False
    second_largest_share = list(column.value_counts.values())[1] / column.row_count
    return second_largest_share * rows_in_window >= _MIN_SEGMENT_ROWS


def _is_id_or_free_text(column: ColumnSample) -> bool:
    if not _is_categorical(column) or column.non_null_count <= _MIN_ROWS_OF_FREE_TEXT:
        return False
    return column.distinct_count > _FREE_TEXT_DISTINCT_SHARE * column.non_null_count


def _is_constant_in_each_period(column: ColumnSample, periods: np.ndarray) -> bool:
    period_count = len(np.unique(periods))
    if column.distinct_count < 2 or len(periods) < _MIN_ROWS_PER_PERIOD * period_count:
        return False
    code_count = column.distinct_count + 1  # null has a code too
    pair_codes = periods * code_count + column.codes
    return len(np.unique(pair_codes)) == period_count


def _leaks_label(column: ColumnSample, label: ColumnSample) -> bool:
    """Tell whether guessing the label from this column alone is almost never wrong."""
    max_values = min(_MAX_LEAK_VALUES, label.non_null_count // _MIN_LEAK_ROWS_PER_VALUE)
    if not 2 <= column.distinct_count <= max_values or not 2 <= label.distinct_count <= _MAX_LEAK_VALUES:
        return False
    # In the contingency table, the last row and the last column count nulls.
    contingency = np.zeros((column.distinct_count + 1, label.distinct_count + 1), np.int64)
    np.add.at(contingency, (column.codes, label.codes), 1)
    labelled = contingency[:, :-1]
    errors_with_column = labelled.sum() - labelled.max(axis=1).sum()
    errors_of_majority_guess = labelled.sum() - labelled.sum(axis=0).max()
    return bool(errors_with_column < _LEAK_ERROR_RATIO * errors_of_majority_guess)
