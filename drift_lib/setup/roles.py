"""Guessing from names and values which columns are the timestamp, the id, the model's output and the label.

A function that returns a list puts its best guess first.
"""

from typing import NamedTuple

import numpy as np

from drift_lib.setup.columns import UNIQUE_SHARE, ColumnSample

# Each pattern is matched against a whole name in snake_case.
_SCORING_TIME = (
    r"ts|timestamp|time|date|datetime|(event|scored|scoring|predict\w*|inference|request)_(at|on|ts|time\w*|date)"
)
_OTHER_TIME = r".*(label|updat|modif|status|resol|closed|birth|dob|expir|due|loaded|ingest|end).*"
_LABEL_TIME = r".*(label|outcome|resolved).*"
_ID = r"(\w+_)?(id|uuid)"
_ID_OR_KEY = r"(\w+_)?(id|uuid|key)"
_LABEL = r"(\w+_)?(label|target|outcome|actual|ground_truth)|y|y_true|(true|actual)_\w+"
_EVENT = r"(fraud|churn|cancel|default|convert|conversion|click|spam|chargeback|approv|surviv|readmit|purchas)[a-z]*"
_EVENT_FLAG = rf"((is|has|was|did)_)?{_EVENT}(_flag)?"
_SCORE = r"(\w+_)?(score|prob|proba|probability|propensity)(_\w+)?|p|p_\w+|\w+_p"
_MAIN_SCORE = r"score|(model|pred)\w*|\w+_1"
PREDICTION = r"(\w+_)?(pred|predicted|prediction|forecast|yhat|y_hat)(_\w+)?"
_MODEL_VERSION = "model(_version|_id)?"
_CLASS_SCORE_PREFIXES = ("p", "prob", "proba", "probability", "score", "pred")

_CLASSES_WITH_OBVIOUS_POSITIVE = ({"0", "1"}, {"true", "false"}, {"yes", "no"})
_COMPLETE_SHARE = 0.99  # every row has a scoring time, but for a few faults
_MIN_ROWS_OF_ROW_NUMBER = 20  # fewer integers may be in rising order by chance
_MAX_PREDICTED_CLASSES = 20  # predictions with more distinct values than this are taken for a regression's
_MAX_LABEL_CLASSES = 1000  # with more, the column is an id or free text
_MAX_MODEL_VERSIONS = 50  # with more, `model` is more likely a feature, such as that of a car
_SUM_TOLERANCE = 0.02  # class probabilities may have been rounded
_SUMMING_SHARE = 0.9  # and some rows may lack them


class _TimestampRank(NamedTuple):
    """How likely a column is to hold the scoring time. The greater rank wins, field by field."""

    is_not_named_as_other_time: bool
    is_named_as_scoring_time: bool
    is_complete: bool
    is_named_as_creation_time: bool
    distinct_values: int


def timestamps(columns: list[ColumnSample]) -> list[ColumnSample]:
    def rank(column: ColumnSample) -> _TimestampRank:
        return _TimestampRank(
            is_not_named_as_other_time=not column.name_matches(_OTHER_TIME),
            is_named_as_scoring_time=column.name_matches(_SCORING_TIME),
            is_complete=column.non_null_count >= _COMPLETE_SHARE * column.row_count,
            is_named_as_creation_time=column.name_matches("created.*"),
            distinct_values=column.distinct_count,
        )

    return sorted((column for column in columns if column.is_time), key=rank, reverse=True)


def identifier(columns: list[ColumnSample], snapshot_time: ColumnSample | None) -> ColumnSample | None:
    """`snapshot_time` is the timestamp if windows are snapshots. An id then need only be unique within each one."""
    candidates = [column for column in columns if _is_identifier(column, snapshot_time)]
    named_as_id = [column for column in candidates if column.name_matches(_ID)]
    return next(iter(named_as_id or candidates), None)


def _is_identifier(column: ColumnSample, snapshot_time: ColumnSample | None) -> bool:
    if column.non_null_count < column.row_count or column.is_time:
        return False
    if column.name_matches(_ID_OR_KEY):
        return _is_unique_in_each(column, snapshot_time) if snapshot_time else column.is_unique
    if not column.is_unique:
        return False
    if column.is_numeric:
        return _is_row_number(column)
    return not column.any_value_matches(" ")  # with spaces, it is free text


def _is_unique_in_each(column: ColumnSample, group: ColumnSample) -> bool:
    pair_codes = group.codes * column.row_count + column.codes
    return len(np.unique(pair_codes)) >= UNIQUE_SHARE * column.non_null_count


def _is_row_number(column: ColumnSample) -> bool:
    is_rising = bool((np.diff(column.finite_numbers) > 0).all())
    return column.is_integer and is_rising and column.non_null_count > _MIN_ROWS_OF_ROW_NUMBER


def is_probability(column: ColumnSample) -> bool:
    return column.is_numeric and column.finite_numbers.min() >= 0 and column.finite_numbers.max() <= 1


def outputs(columns: list[ColumnSample]) -> list[ColumnSample]:
    """List the likely scores of a binary model, and after them the likely predictions of a regression."""
    scores = [column for column in columns if _is_score(column)]
    scores.sort(key=lambda column: (not column.name_matches(_MAIN_SCORE), len(column.words)))
    predictions = [column for column in columns if column not in scores and _is_numeric_prediction(column)]
    return scores + predictions


def _is_score(column: ColumnSample) -> bool:
    return column.name_matches(_SCORE) and is_probability(column) and not column.is_integer


def _is_numeric_prediction(column: ColumnSample) -> bool:
    return column.name_matches(PREDICTION) and column.is_numeric and column.distinct_count > _MAX_PREDICTED_CLASSES


def class_scores(columns: list[ColumnSample]) -> dict[str, str]:
    """Find three or more columns such as p_cat, p_dog and p_owl that add up to 1, and map each class to its column."""
    for prefix in _CLASS_SCORE_PREFIXES:
        group = [column for column in columns if column.name_matches(rf"{prefix}_\w+") and is_probability(column)]
        if len(group) > 2 and _add_up_to_one(group):
            return {column.name[len(prefix) :].lstrip("_-. "): column.name for column in group}
    return {}


def _add_up_to_one(columns: list[ColumnSample]) -> bool:
    row_sums = np.sum([column.numbers for column in columns], axis=0)
    return bool(np.mean(np.abs(row_sums - 1) < _SUM_TOLERANCE) > _SUMMING_SHARE)


def labels(columns: list[ColumnSample], task: str | None) -> list[ColumnSample]:
    """`task` is that of the model, or None if no output of a model was found."""
    columns = [column for column in columns if not column.name_matches(PREDICTION)]
    named_as_label = [column for column in columns if column.name_matches(_LABEL) and not column.is_time]
    event_flags = [column for column in columns if _is_event_flag(column)]
    return [column for column in [*named_as_label, *event_flags] if _suits_task(column, task)]


def _is_event_flag(column: ColumnSample) -> bool:
    return column.name_matches(_EVENT_FLAG) and column.distinct_count == 2


def _suits_task(label: ColumnSample, task: str | None) -> bool:
    if task == "binary":
        return label.distinct_count == 2
    if task == "multiclass":
        return 2 <= label.distinct_count <= _MAX_LABEL_CLASSES
    if task == "regression":
        return label.is_numeric
    return True


def positive_class(label: ColumnSample) -> str | None:
    """Return the rarer class, or None if the labels themselves say which is positive."""
    classes = {value.lower() for value in label.value_counts}
    if any(classes <= obvious for obvious in _CLASSES_WITH_OBVIOUS_POSITIVE):
        return None
    return list(label.value_counts)[-1]


def label_arrival_time(columns: list[ColumnSample]) -> ColumnSample | None:
    return next((column for column in columns if column.name_matches(_LABEL_TIME) and column.is_time), None)


def model_version(columns: list[ColumnSample]) -> ColumnSample | None:
    for column in columns:
        if column.name_matches(_MODEL_VERSION) and column.distinct_count <= _MAX_MODEL_VERSIONS:
            return column
    return None
