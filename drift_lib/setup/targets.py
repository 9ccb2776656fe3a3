"""Telling from the values alone whether a column is what a model predicts, or gives that away."""

import numpy as np

from drift_lib.setup.agreement import Agreement, agreement, auc, gain_from_others
from drift_lib.setup.columns import ColumnSample

# For models of seven public data sets, the gain for the label was below 0.09. For the inputs that happened to be
# calibrated, it was 0.14 or more.
_MOST_GAIN = 0.1
_MOST_DOUBTFUL_GAIN = 0.45  # the columns that a model does not use may explain this much of its label
_EXACT_RELATIVE_ERROR = 0.15  # none of those inputs was calibrated so exactly, so it settles such a doubt
_MOST_WEIGHTED_AUC = 0.97  # beyond this, an input that all but decides the score would pass for such a model's label
_MAX_LEAK_VALUES = 50  # with more values, or fewer rows for each, a column may predict the label by chance
_MIN_LEAK_ROWS_PER_VALUE = 20
_LEAK_ERROR_RATIO = 0.02  # no honest feature alone removes 98% of the errors of always guessing the majority
_LEAK_MISRANKED_SHARE = 0.001  # nor puts all but this share of the pairs of a positive and a negative row in order


def is_target(column: ColumnSample, output: np.ndarray, outcome: np.ndarray, others: list[ColumnSample]) -> bool:
    """Whether the output is calibrated and sufficient for a column, whose numbers or flags are `outcome`."""
    found = _best_agreement(column, output, outcome)
    most_gain = _MOST_DOUBTFUL_GAIN if found.relative_error <= _EXACT_RELATIVE_ERROR else _MOST_GAIN
    return found.is_calibrated and _gain(column, output, outcome, others) < most_gain


def may_be_target(column: ColumnSample, output: np.ndarray, outcome: np.ndarray, others: list[ColumnSample]) -> bool:
    """Like `is_target`, but with room for a model that uses only some of the columns."""
    is_calibrated = _best_agreement(column, output, outcome).is_calibrated
    return is_calibrated and _gain(column, output, outcome, others) < _MOST_DOUBTFUL_GAIN


def _gain(column: ColumnSample, output: np.ndarray, outcome: np.ndarray, others: list[ColumnSample]) -> float:
    inputs = [other for other in others if other is not column and other.row_count and not leaks_label(other, column)]
    return gain_from_others(output, outcome, [term for other in inputs for term in other.terms])


def _best_agreement(column: ColumnSample, output: np.ndarray, outcome: np.ndarray) -> Agreement:
    found = agreement(output, outcome)
    if found.is_calibrated or not column.is_flag or auc(output, outcome) >= _MOST_WEIGHTED_AUC:
        return found
    return agreement(_unweighted(output, outcome), outcome)


def _unweighted(scores: np.ndarray, flags: np.ndarray) -> np.ndarray:
    """The chances that these scores stand for if the model was trained with both classes weighted alike."""
    share = np.nanmean(flags)
    scores = np.clip(scores, 0, 1)
    return np.asarray(scores * share / (scores * share + (1 - scores) * (1 - share)))


def leaks_label(column: ColumnSample, label: ColumnSample) -> bool:
    """Tell whether guessing the label from this column alone is almost never wrong."""
    if label.is_flag and column.is_numeric and column.distinct_count > _MAX_LEAK_VALUES:
        ranking = auc(column.numbers, label.where(label.usual_positive))
        return min(ranking, 1 - ranking) < _LEAK_MISRANKED_SHARE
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
