"""The times that each row group of a Parquet file covers, as far as its statistics tell."""

import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from drift_lib.sources.arrow_types import type_of
from drift_lib.sources.base import MICROS_PER_SECOND, UNDATED
from drift_lib.sources.timestamps import instants
from drift_lib.values import from_numpy, from_texts
from drift_lib.windows import DAY, LONGEST_CLOCK_CHANGE

_PARQUET_UNITS = {"ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
_ISO_DATE = re.compile(rb"\d{4}-\d\d-\d\d")


class RowGroupTimes(NamedTuple):
    """Each array has one element for each row group."""

    earliest: np.ndarray  # in seconds since 1970, or -inf if unknown
    latest: np.ndarray  # likewise, or inf if unknown
    may_have_nulls: np.ndarray

    @staticmethod
    def unknown(row_groups: int) -> "RowGroupTimes":
        return RowGroupTimes(np.full(row_groups, -np.inf), np.full(row_groups, np.inf), np.ones(row_groups, bool))


class _MinMax(NamedTuple):
    """The least and greatest timestamp of a row group, as the file stores them."""

    least: Any
    greatest: Any


def row_group_times(
    metadata: pq.FileMetaData, column_index: int, arrow_type: pa.DataType, timezone: str
) -> RowGroupTimes:
    """Read the statistics of the timestamp column. `timezone` is that of its values that name none."""
    times = RowGroupTimes.unknown(metadata.num_row_groups)
    groups = []
    stored_bounds: list[Any] = []
    for group in range(metadata.num_row_groups):
        statistics = metadata.row_group(group).column(column_index).statistics
        if statistics and statistics.has_min_max and (min_max := _usable_min_max(statistics, arrow_type)):
            groups.append(group)
            stored_bounds.extend(min_max)
            times.may_have_nulls[group] = not statistics.has_null_count or statistics.null_count > 0
    if not groups:
        return times

    bounds = instants(_as_column(stored_bounds, arrow_type), timezone)
    earliest = bounds[0::2]
    latest = bounds[1::2]
    is_dated = (earliest != UNDATED) & (latest != UNDATED)
    dated_groups = np.array(groups)[is_dated]
    margin = _margin_seconds(arrow_type, timezone)
    times.earliest[dated_groups] = earliest[is_dated] // MICROS_PER_SECOND - margin
    times.latest[dated_groups] = latest[is_dated] // MICROS_PER_SECOND + margin
    return times


def _usable_min_max(statistics: pq.Statistics, arrow_type: pa.DataType) -> _MinMax | None:
    """Return None unless the stored values sort in the order of time."""
    stored = _MinMax(statistics.min_raw, statistics.max_raw)
    if pa.types.is_date(arrow_type):
        return stored
    if pa.types.is_timestamp(arrow_type):
        is_stored_in_same_unit = f"timeUnit={_PARQUET_UNITS.get(arrow_type.unit)}" in str(statistics.logical_type)
        return stored if is_stored_in_same_unit else None
    if pa.types.is_integer(arrow_type) or pa.types.is_floating(arrow_type):
        # Numbers that are further apart may be in different units, such as seconds and milliseconds.
        return stored if stored.least > 0 and stored.greatest < 2 * stored.least else None
    return _iso_dates(stored) if type_of(arrow_type) == "text" else None


def _iso_dates(stored: _MinMax) -> _MinMax | None:
    least = _ISO_DATE.match(stored.least)
    greatest = _ISO_DATE.match(stored.greatest)
    return _MinMax(least[0].decode(), greatest[0].decode()) if least and greatest else None


def _as_column(stored_bounds: list[Any], arrow_type: pa.DataType) -> pa.Array:
    if type_of(arrow_type) == "text":
        return from_texts(stored_bounds)
    if pa.types.is_date(arrow_type):
        return from_numpy(np.array(stored_bounds, np.int32)).view(pa.date32())
    numbers = from_numpy(np.array(stored_bounds))
    return numbers.view(arrow_type) if pa.types.is_timestamp(arrow_type) else numbers


def _margin_seconds(arrow_type: pa.DataType, timezone: str) -> int:
    """Return how far a row's time may lie outside the bounds that the statistics give."""
    if type_of(arrow_type) == "text":
        return 2 * DAY  # only the dates were compared, and the rows' offsets may differ
    if timezone == "UTC" or pa.types.is_date(arrow_type) or getattr(arrow_type, "tz", None):
        return 0
    return LONGEST_CLOCK_CHANGE  # wall-clock times lose their order in the hour that summer time skips
