"""Guessing from names and values which columns are the timestamp, the id and the model's version.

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
_MODEL_VERSION = "model(_version|_id)?"

_COMPLETE_SHARE = 0.99  # every row has a scoring time, but for a few faults
_MIN_ROWS_OF_ROW_NUMBER = 20  # fewer integers may be in rising order by chance
_MAX_MODEL_VERSIONS = 50  # with more, `model` is more likely a feature, such as that of a car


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


def label_arrival_time(columns: list[ColumnSample]) -> ColumnSample | None:
    return next((column for column in columns if column.name_matches(_LABEL_TIME) and column.is_time), None)


def model_version(columns: list[ColumnSample]) -> ColumnSample | None:
    for column in columns:
        if column.name_matches(_MODEL_VERSION) and column.distinct_count <= _MAX_MODEL_VERSIONS:
            return column
    return None
